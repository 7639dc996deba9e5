"""What the two stages that train share."""

from collections.abc import Iterator
from contextlib import contextmanager

from s3dalc.backbones.index import FeatureIndex
from s3dalc.config.experiment import Experiment
from s3dalc.core import distributed
from s3dalc.core.hardware import pick_hardware
from s3dalc.data.catalogue.manifest import Manifest
from s3dalc.study.jobs import Jobs
from s3dalc.study.plan import Plan, check_methods
from s3dalc.tracking.entries import Entries
from s3dalc.tracking.tracker import Tracker
from stages import WORKSPACE
from stages.common import ARTIFACTS, blaming_params, read_dataset, spread_over_ranks


@contextmanager
def planned(module: str, experiment: Experiment) -> Iterator[tuple[Plan, Jobs]]:
    with blaming_params():
        check_methods(experiment)
    spread_over_ranks(module, experiment)
    manifest, features = Manifest.read(ARTIFACTS.manifest), FeatureIndex.read(ARTIFACTS.features)
    plan = Plan(experiment, manifest, features)
    tracker = Tracker(WORKSPACE, Entries(manifest, features, plan.differences), plan.with_models)
    # The features may have come in int8 from another kind of machine, and training never uses it.
    precision = experiment.settings.precision
    hardware = pick_hardware(
        experiment.settings.device, "auto" if precision == "int8" else precision
    )
    image_root = None if features.cached else read_dataset(experiment).root
    with distributed.process_group(hardware.device):
        yield plan, Jobs(ARTIFACTS, manifest, features, hardware, image_root, tracker.log_progress)
