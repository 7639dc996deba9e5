"""`check` and `predict` on 100,000 small files, against 10,000. Nothing is cached beforehand."""

import csv
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fixtures import write_photos
from benchmarks.measure import command, require_same

S3DALC = [sys.executable, "-m", "s3dalc"]


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    work = scratch / "work"
    write_photos(work / "source", 100, (33, 33), classes=2)
    write_photos(work / "target", 100, (34, 34))
    small = ["--set", "backbone=resnet18_cut", "--set", "image_size=32"]
    fit = ["fit", "--source", "source", "--target", "target", "--out", "run", *small]
    command([*S3DALC, *fit], work, scratch / "store")
    counts = (10_000, 100_000)
    for count in counts:
        write_photos(work / str(count), count, (32, 32))
    verbs = {
        "check": ["check", "--source", "source", "--target", "{}"],
        "predict": ["predict", "run", "{}", "--out", "{}.csv"],
    }
    for name, words in verbs.items():
        few, many = (
            command([*S3DALC, *(word.format(n) for word in words)], work, scratch / f"{name}{n}")
            for n in counts
        )
        yield f"{name}: 10,000 in {few}; 100,000 in {many}; {many.seconds / few.seconds:.1f}×"
    small_run, large_run = (_labels(work / f"{count}.csv") for count in counts)
    differ = sum(large_run[name] != label for name, label in small_run.items())
    yield require_same("the labels of the files in both", differ, 0)


def _labels(predictions: Path) -> dict[str, str]:
    with predictions.open(encoding="utf-8") as file:
        return {Path(row["path"]).name: row["label"] for row in csv.DictReader(file)}
