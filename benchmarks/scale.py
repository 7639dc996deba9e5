"""The whole pipeline on synthetic features of DomainNet's size, against a tenth of the rows."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fixtures import copy_project, write_features
from benchmarks.measure import command

SIZES = (48_129, 51_605, 72_266, 172_500, 172_947, 69_128)


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    timings = []
    for divisor in (10, 1):
        folder, sizes = scratch / str(divisor), [size // divisor for size in SIZES]
        write_features(folder / "data", sizes, classes=345)
        grid = {"seeds": [0], "studies": [], "methods": ["warmup", "s3dalc_plus"]}
        project = copy_project(folder / "project", dataset=str(folder / "data"), **grid)
        timings.append(command(["dvc", "repro"], project, folder / "store"))
        accuracy = json.loads((project / "metrics.json").read_bytes())
        yield f"{sum(sizes):,} rows, six targets: {timings[-1]}; accuracy {accuracy}"
    yield f"ten times the rows take {timings[1].seconds / timings[0].seconds:.1f}× the time"
