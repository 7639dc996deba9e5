"""A dataset's encoded domains as a folder of a few large files, which DVC can hash and share."""

import os
from dataclasses import asdict
from pathlib import Path

import torch

from s3dalc.backbones.backbone import Encoded, choose_backbone
from s3dalc.backbones.index import INDEX, FeatureIndex
from s3dalc.config.settings import Settings
from s3dalc.core import distributed
from s3dalc.core.files import read_json, write_json
from s3dalc.core.hardware import pick_hardware
from s3dalc.core.room import require_space
from s3dalc.core.store import key_of
from s3dalc.core.tensorfile import load_tensors, save_tensors
from s3dalc.data.catalogue.layout import Contents
from s3dalc.data.rows import ImageFiles, Rows


def pack(contents: Contents, settings: Settings, folder: Path) -> None:
    hardware = pick_hardware(settings.device, settings.precision).announced()
    domains = [*contents.domains, *contents.holdouts]
    with distributed.process_group(hardware.device):
        backbone = choose_backbone(settings, domains[0], hardware)
        cached = backbone.fits_in_cache(domains, settings.cache_gb)
        for domain in domains:
            encoded, file = backbone.encode(domain, contents.classes, cached), key_of(domain.name)
            if distributed.rank():
                continue
            tensors = {"order": encoded.rows.order, "ranks": torch.from_numpy(encoded.ranks)}
            tensors["labels"] = torch.from_numpy(encoded.labels)
            if isinstance(inputs := encoded.rows.data, torch.Tensor):
                require_space(folder, inputs.nbytes, f"Packing {domain.name}")
                tensors["inputs"] = inputs
            save_tensors(folder / f"{file}.safetensors", tensors)
            items = [list(map(contents.relative, domain.paths)), [] if cached else domain.digests]
            write_json(folder / f"{file}.json", items, indent=None)
        label_type = next(domain.label_type for domain in domains if domain.labelled)
        precision = (backbone.encoder or hardware).precision
        described = backbone.spec, backbone.key(), backbone.width(domains[0]), precision
        if not distributed.rank():
            write_json(folder / INDEX, asdict(FeatureIndex(*described, cached, label_type)))


def unpack(folder: Path, name: str, image_root: Path | None) -> Encoded:
    """`image_root` is needed only if the pixels did not fit in the cache."""
    tensors, _ = load_tensors(folder / f"{key_of(name)}.safetensors")
    paths, digests = read_json(folder / f"{key_of(name)}.json")
    inputs: torch.Tensor | ImageFiles | None = tensors.get("inputs")
    if inputs is None:
        spec = FeatureIndex.read(folder).backbone
        assert spec and image_root
        files = [os.path.join(image_root, path) for path in paths]
        inputs = ImageFiles(files, digests, spec.image_size, spec.bit_depth, spec.resize)
    ranks, labels = (tensors[part].numpy() for part in ("ranks", "labels"))
    return Encoded(name, paths, Rows(inputs, tensors["order"]), ranks, labels)
