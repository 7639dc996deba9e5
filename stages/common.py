"""What every stage starts with."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from s3dalc.datasets.catalogue import find_dataset
from s3dalc.errors import InputError, plain_errors
from s3dalc.store import sweep_store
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
        sweep_store()
        stage(Experiment(grid, dataset, given))


def spread_over_ranks(module: str, experiment: Experiment) -> None:
    """Run this stage under torchrun and exit, if it is to have several processes."""
    ranks = experiment.grid.ranks
    if ranks == 1 or "LOCAL_RANK" in os.environ:
        return
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.run import main as torchrun

    from s3dalc.hardware import pick_hardware, require_devices

    require_devices(pick_hardware(experiment.settings().device).device.type, ranks)
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    try:
        torchrun([f"--nproc-per-node={ranks}", *on_loopback, "-m", module])
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError:
        raise InputError("one of the ranks stopped. Its own message is above.") from None
    sys.exit()


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"
