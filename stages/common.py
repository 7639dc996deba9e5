"""What every stage starts with."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from s3dalc.config.artifacts import Artifacts
from s3dalc.config.experiment import Experiment
from s3dalc.core.errors import InputError, plain_errors
from s3dalc.core.store import sweep_store
from s3dalc.data.catalogue.fetch import fetch
from s3dalc.data.catalogue.layout import Contents, read_contents
from stages import CHECKOUT

ARTIFACTS = Artifacts(Path("artifacts").absolute())


def run_stage(stage: Callable[[Experiment], None]) -> None:
    with plain_errors():
        with blaming_params():
            params = yaml.safe_load(Path("params.yaml").read_bytes()) or {}
            experiment = Experiment.read(params, CHECKOUT / "datasets")
        sweep_store()
        stage(experiment)


@contextmanager
def blaming_params() -> Iterator[None]:
    try:
        yield
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{error} Correct it in params.yaml, where -S values stay.") from None


def read_dataset(experiment: Experiment) -> Contents:
    settings, folders = experiment.settings, fetch(experiment.dataset, experiment.grid.data_path)
    return read_contents(experiment.dataset, folders, settings.skip_unreadable, settings.bit_depth)


def spread_over_ranks(module: str, experiment: Experiment) -> None:
    """Run this stage under torchrun and exit, if it is to have several processes."""
    ranks = experiment.grid.ranks
    if ranks == 1 or "LOCAL_RANK" in os.environ:
        return
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.run import main as torchrun

    from s3dalc.core.hardware import pick_hardware, require_devices

    require_devices(pick_hardware(experiment.settings.device).device.type, ranks)
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    try:
        torchrun([f"--nproc-per-node={ranks}", *on_loopback, "-m", module])
    except SignalException:
        raise KeyboardInterrupt from None
    except ChildFailedError:
        raise InputError("one of the ranks stopped. Its own message is above.") from None
    sys.exit()
