"""Check the parameters, get the dataset, verify every image, and record its hashes."""

from dataclasses import asdict, replace
from pathlib import Path

from s3dalc.backbones.index import INDEX
from s3dalc.backbones.spec import names_a_file
from s3dalc.config.experiment import Experiment
from s3dalc.config.settings import Encoding, Settings
from s3dalc.core.code import code_key
from s3dalc.core.errors import say
from s3dalc.core.files import file_digest, read_json, write_json
from s3dalc.core.store import key_of
from s3dalc.data.catalogue.fetch import is_at_hand
from s3dalc.data.catalogue.manifest import describe, pick_targets
from s3dalc.data.reading import say_notes
from s3dalc.study.plan import check_methods
from s3dalc.study.results import adopt
from stages.common import ARTIFACTS, blaming_params, read_dataset, run_stage


def download(experiment: Experiment) -> None:
    dataset, grid, settings = experiment.dataset, experiment.grid, experiment.settings
    adopt(ARTIFACTS)
    encoding = {name: getattr(settings, name) for name in (*Encoding.names(), "skip_unreadable")}
    request = key_of(grid.dataset, grid.data_path, encoding, code_key("backbones"))
    weights = Path(settings.backbone).expanduser() if names_a_file(settings.backbone) else None
    is_encoded = ARTIFACTS.request.exists() and read_json(ARTIFACTS.request) == request
    is_encoded &= (ARTIFACTS.features / INDEX).exists() and ARTIFACTS.manifest.exists()
    is_here = is_at_hand(dataset, grid.data_path) and (not weights or weights.exists())
    if is_encoded and not is_here:
        say(f"{dataset.title} or its backbone is not on this machine: using its features.")
        return
    if not is_encoded:  # long work lies ahead, so mistakes are worth finding first
        with blaming_params():
            check_methods(experiment)
        if dataset.domains:
            pick_targets(grid.targets or (), list(dataset.domains))
            _check_backbone(settings)
    contents = read_dataset(experiment)
    say_notes(contents.domains)
    manifest = describe(dataset, contents, downloaded=grid.data_path is None)
    manifest.targets(grid.targets)
    if weights and weights.is_file():
        manifest = replace(manifest, weights_sha256=file_digest(weights))
    write_json(ARTIFACTS.manifest, asdict(manifest))
    write_json(ARTIFACTS.request, request)


def _check_backbone(settings: Settings) -> None:
    from s3dalc.backbones.cut import cut_network
    from s3dalc.backbones.weights import identify
    from s3dalc.core.hardware import pick_hardware

    pick_hardware(settings.device)
    cut_network(identify(settings.backbone, settings.image_size), settings.trainable)


if __name__ == "__main__":
    run_stage(download)
