"""Check the parameters, get the dataset, verify every image, and record its hashes."""

from s3dalc.data.reading import say_notes
from s3dalc.datasets.fetch import fetch
from s3dalc.datasets.layout import read_contents
from s3dalc.datasets.manifest import describe
from s3dalc.files import write_json
from s3dalc.study.experiment import Experiment
from s3dalc.study.preflight import check_backbone
from s3dalc.study.targets import choose_targets, require_known
from stages.common import ARTIFACTS, run_stage


def download(experiment: Experiment) -> None:
    dataset, grid, settings = experiment.dataset, experiment.grid, experiment.settings()
    if dataset.domains:
        require_known(grid.targets or (), list(dataset.domains))
        check_backbone(settings)
    folders = fetch(dataset, grid.data_path)
    contents = read_contents(dataset, folders, settings.skip_unreadable, settings.bit_depth)
    say_notes(contents.domains)
    manifest = describe(dataset, contents, downloaded=grid.data_path is None)
    if contents.domains[0].features is None:
        manifest["weights_file"] = check_backbone(settings)  # so that a changed file is noticed
    choose_targets(grid.targets, manifest)
    write_json(ARTIFACTS.manifest, manifest)


if __name__ == "__main__":
    run_stage(download)
