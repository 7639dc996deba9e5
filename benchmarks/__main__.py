import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import CHECKOUT, describe_machine

BENCHMARKS = ("encoding", "labels", "step", "sweeps", "fit", "scale", "files", "waits", "calls",
              "precision", "fine_tuning", "paper", "accuracy", "ablation", "extremes",
              "trust")  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS), help="default: all")
    for dataset in ("office31", "pacs"):
        parser.add_argument(f"--{dataset}", help="an archive or folder, for rows on real data")
    parser.add_argument("--suite", help="an archive or folder with the datasets of docs/plus.md")
    parser.add_argument("--backbone", help="for real photos, in place of the default")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark {', '.join(unknown)}")
    sys.path.insert(0, str(CHECKOUT / "src"))
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (CHECKOUT / "src", CHECKOUT)))
    os.environ.setdefault("S3DALC_STORE", str(CHECKOUT / ".store"))
    print(describe_machine(), flush=True)
    for name in options.names or BENCHMARKS:
        with TemporaryDirectory() as scratch:
            for line in import_module(f"benchmarks.{name}").run(Path(scratch), options):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
