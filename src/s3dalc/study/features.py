"""Write each domain's inputs to training as one packed file."""

from dataclasses import asdict

import torch

from s3dalc import distributed
from s3dalc.data.classes import label_numbers
from s3dalc.datasets.layout import Contents
from s3dalc.datasets.manifest import relative_paths
from s3dalc.extractor import choose_extractor
from s3dalc.files import write_json
from s3dalc.hardware import pick_hardware
from s3dalc.room import require_space
from s3dalc.settings import Settings
from s3dalc.study.artifacts import Artifacts
from s3dalc.tensorfile import save_tensors


def write_features(contents: Contents, settings: Settings, artifacts: Artifacts) -> None:
    hardware = pick_hardware(settings.device, settings.precision).announced()
    domains = [*contents.domains, *contents.holdouts]
    with distributed.process_group(hardware.device):
        extractor = choose_extractor(settings, domains[0], hardware)
        cached = extractor.fits_in_cache(domains, settings.cache_gb)
        for domain in domains:
            inputs = extractor.inputs(domain, cached)
            if distributed.rank():
                continue
            tensors = {"labels": torch.from_numpy(label_numbers(domain.labels, contents.classes))}
            if isinstance(inputs, torch.Tensor):
                require_space(artifacts.root, inputs.nbytes, f"Packing {domain.name}")
                tensors["inputs"] = inputs
            save_tensors(artifacts.domain_file(domain.name, ".safetensors"), tensors)
            items = {"paths": relative_paths(domain, contents), "digests": domain.digests}
            write_json(artifacts.domain_file(domain.name, ".json"), items, indent=None)
        index = {
            "backbone": asdict(extractor.spec) if extractor.spec else None,
            "key": extractor.key(),
            "width": extractor.width(domains[0]),
            "device": hardware.device.type,
            "precision": hardware.precision,
            "cached": cached,
            "label_type": next(domain.label_type for domain in domains if domain.labelled),
        }
        if not distributed.rank():
            write_json(artifacts.features, index)
