"""Encode every image once, up to the backbone's cut."""

from s3dalc.backbones.packed import pack
from s3dalc.config.experiment import Experiment
from s3dalc.core.errors import InputError
from s3dalc.data.catalogue.manifest import Manifest, describe
from stages.common import ARTIFACTS, read_dataset, run_stage, spread_over_ranks


def features(experiment: Experiment) -> None:
    spread_over_ranks("stages.features", experiment)
    contents, recorded = read_dataset(experiment), Manifest.read(ARTIFACTS.manifest)
    found = describe(experiment.dataset, contents, downloaded=False)
    if (found.domains, found.holdouts) != (recorded.domains, recorded.holdouts):
        raise InputError("the data has changed since the download stage. Run the command again.")
    pack(contents, experiment.settings, ARTIFACTS.features)


if __name__ == "__main__":
    run_stage(features)
