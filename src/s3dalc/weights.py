"""From the `backbone` setting to an exact architecture and weights file."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from s3dalc.errors import InputError, listed
from s3dalc.spec import BackboneSpec, names_a_file
from s3dalc.store import file_digest, read_json

CUT_RESNET = "resnet18_cut"  # for small, simple images, where the last layers only hurt
CUT_RESNET_WEIGHTS = "resnet18.a1_in1k"
KNOWN_BY_SHAPE = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152",
                  "vit_small_patch14_dinov2", "vit_base_patch14_dinov2", "vit_large_patch14_dinov2",
                  "vit_small_patch16_224", "vit_base_patch16_224")  # fmt: skip

Shapes = dict[str, torch.Size]


def identify(backbone: str, image_size: int | None) -> BackboneSpec:
    file = weights_file(backbone)
    local, cut = names_a_file(backbone), backbone == CUT_RESNET
    return BackboneSpec(
        name=str(file) if local else backbone,
        architecture=_architecture_of(file) if local else _timm_name(backbone),
        sha256=file_digest(file),
        image_size=image_size or (64 if cut else 224),
        cut=cut,
    )


def weights_file(backbone: str) -> Path:
    if names_a_file(backbone):
        file = Path(backbone).expanduser().absolute()
        if not file.is_file():
            raise InputError(f"backbone weights file {file} does not exist. Give its full path.")
        return file
    config: Any = timm.get_pretrained_cfg(_timm_name(backbone))
    repository = config.hf_hub_id
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub client raises types from several libraries
        raise InputError(
            f"cannot download backbone {backbone} ({type(error).__name__}). Fetch "
            f"model.safetensors from https://huggingface.co/{repository} and give its path as "
            "the backbone."
        ) from None


def _timm_name(backbone: str) -> str:
    name = CUT_RESNET_WEIGHTS if backbone == CUT_RESNET else backbone.removeprefix("timm/")
    with suppress(RuntimeError):  # an unknown tag
        if (config := timm.get_pretrained_cfg(name)) and config.hf_hub_id:
            return f"{config.architecture}.{config.tag}"
    close = difflib.get_close_matches(name, timm.list_pretrained(), 3)
    choices = dict.fromkeys([*close, "vit_small_patch14_dinov2.lvd142m", "resnet50.tv_in1k"])
    raise InputError(
        f"unknown backbone {backbone!r}. Choose a name from timm.list_pretrained(), such as "
        f"{listed(list(choices))}; or {CUT_RESNET}; or a local weights file."
    )


def _architecture_of(file: Path) -> str:
    """Named by the file or by timm's config.json beside it, or else known by its shapes."""
    try:
        stored = _shapes(timm.models.load_state_dict(str(file)))
    except Exception as error:  # each file format fails in its own way
        raise InputError(f"cannot read weights from {file} ({error}). Replace it.") from None
    if named := next(filter(_is_timm_name, _names_for(file)), None):
        _refuse_spare_blocks(file, stored, named)
        return named
    headless = {
        name: shape for name, shape in stored.items() if not name.startswith(("fc", "head"))
    }
    for architecture in KNOWN_BY_SHAPE:
        if headless == _shapes_of(architecture):
            return architecture
    raise InputError(
        f"cannot tell the architecture of {file}. Name the file after its timm model, "
        "such as convnext_tiny.safetensors."
    )


def _names_for(file: Path) -> Iterator[str]:
    yield file.stem
    config = file.with_name("config.json")
    if config.exists() and "architecture" in (described := read_json(config)):
        tag = described.get("pretrained_cfg", {}).get("tag")
        yield described["architecture"] + (f".{tag}" if tag else "")


def _is_timm_name(name: str) -> bool:
    with suppress(RuntimeError):  # an unknown tag
        return timm.get_pretrained_cfg(name) is not None
    return False


def _refuse_spare_blocks(file: Path, stored: Shapes, architecture: str) -> None:
    """timm drops spare weights. One named like a layer, but for its number, is a lost block."""
    needed = _shapes_of(architecture)
    kinds = {re.sub(r"\d+", "", name) for name in needed}
    if any(re.sub(r"\d+", "", name) in kinds for name in stored.keys() - needed):
        raise InputError(
            f"{file} holds more blocks than {architecture}. Name the file after its timm model."
        )


def _shapes_of(architecture: str) -> Shapes:
    with torch.device("meta"):
        return _shapes(timm.create_model(architecture, num_classes=0).state_dict())


def _shapes(weights: dict[str, Any]) -> Shapes:
    return {name: value.shape for name, value in weights.items() if getattr(value, "ndim", 0)}
