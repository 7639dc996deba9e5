"""What the stages after `features` share: the plan, the runner and the tracker."""

from s3dalc.datasets.fetch import fetch
from s3dalc.datasets.layout import read_contents
from s3dalc.files import read_json
from s3dalc.methods import METHODS
from s3dalc.study.experiment import Experiment
from s3dalc.study.plan import Plan, make_plan
from s3dalc.study.runner import Runner
from s3dalc.study.tracking import Tracker
from stages import WORKSPACE
from stages.common import ARTIFACTS


def plan_and_runner(experiment: Experiment) -> tuple[Plan, Runner]:
    manifest, features = read_json(ARTIFACTS.manifest), read_json(ARTIFACTS.features)
    plan, grid = make_plan(experiment, manifest, features), experiment.grid
    tracked = frozenset(run.key for row, run in plan.cells if row in METHODS)
    image_root = None
    if not features["cached"]:
        folders = fetch(experiment.dataset, grid.data_path)
        bit_depth = experiment.settings().bit_depth
        image_root = read_contents(experiment.dataset, folders, True, bit_depth).root
    tracker = Tracker(WORKSPACE, manifest, features, tracked)
    return plan, Runner(
        ARTIFACTS, image_root, tracker, features["device"], grid.workers, grid.ranks
    )
