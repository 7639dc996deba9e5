"""What every stage starts with."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from s3dalc.datasets.catalogue import find_dataset
from s3dalc.errors import InputError, plain_errors
from s3dalc.study.artifacts import Artifacts
from s3dalc.study.experiment import Experiment, split_params
from stages import CHECKOUT

ARTIFACTS = Artifacts(Path("artifacts").absolute())


def run_stage(stage: Callable[[Experiment], None]) -> None:
    with plain_errors():
        try:
            grid, given = split_params(yaml.safe_load(Path("params.yaml").read_bytes()) or {})
            dataset = find_dataset(grid.dataset, CHECKOUT / "datasets")
        except (InputError, yaml.YAMLError) as error:
            raise InputError(f"{error} Correct it in params.yaml, where -S values stay.") from None
        stage(Experiment(grid, dataset, given))


def spread_over_ranks(module: str, ranks: int) -> None:
    """Start this stage again under torchrun, if it is to have several processes."""
    if ranks > 1 and "LOCAL_RANK" not in os.environ:
        torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        on_loopback = [
            "--rdzv-backend=c10d",
            "--rdzv-endpoint=127.0.0.1:0",
            "--local-addr=127.0.0.1",
        ]
        os.execv(sys.executable, [*torchrun, *on_loopback, "-m", module])


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"
