"""`check` and `predict` on 100,000 small files, against 10,000. Nothing is cached beforehand."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fixtures import write_photos
from benchmarks.measure import command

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
    for verb in (["check", "--source", "source", "--target"], ["predict", "run", "--out", "x.csv"]):
        few, many = (command([*S3DALC, *verb, n], work, scratch / f"{verb[0]}{n}") for n in counts)
        yield f"{verb[0]}: 10,000 in {few}; 100,000 in {many}; {many.seconds / few.seconds:.1f}×"
