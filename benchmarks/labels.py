"""A first `s3dalc fit`, from files to labels, with the import, compilation and report included."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.fixtures import PHOTO_SIZES, write_photos
from benchmarks.measure import CHECKOUT, Timing, command, versus

RELEASE = "406610b"  # its default backbone is DINOv2-S, in torch
PHOTOS_PER_DOMAIN = {"small": 300, "12-megapixel": 100}
DOMAINS = ("a", "b", "target")
ONLY_ENCODING = """
from glob import glob
from benchmarks.runtimes import file_encoder, pick_hardware
dino = "vit_small_patch14_dinov2.lvd142m"
file_encoder("OpenVINO", dino, pick_hardware().precision)(glob("*/*/*.jpg"))
"""


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=CHECKOUT)
    subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
    for kind, size in PHOTO_SIZES.items():
        folder, count = scratch / kind, PHOTOS_PER_DOMAIN[kind]
        for seed, name in enumerate(DOMAINS):
            write_photos(folder / name, count, size, classes=10, seed=seed)
        work = f"{len(DOMAINS) * count} {kind} photos"
        fast = _fit(folder, "fast", CHECKOUT, "--set", "backbone=fast")
        peer = command([sys.executable, "-c", ONLY_ENCODING], folder, scratch / "store")
        yield f"{work}, backbone=fast against OpenVINO's DINOv2-S alone: {versus(fast, peer)}"
        new, old = _fit(folder, "new", CHECKOUT), _fit(folder, "old", scratch)
        yield f"{work}, the default against that of {RELEASE}: {versus(new, old)}"


def _fit(folder: Path, name: str, project: Path, *sets: Any) -> Timing:
    start = ["env", f"PYTHONPATH={project / 'src'}", sys.executable, "-m", "s3dalc", "fit"]
    domains = ["--source", "a", "--source", "b", "--target", "target"]
    return command([*start, *domains, "--out", name, *sets], folder, folder / f"store of {name}")
