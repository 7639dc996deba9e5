"""From the `backbone` setting to an exact architecture and weights file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import torch

from s3dalc.backbones import hub
from s3dalc.backbones.hub import timm_config
from s3dalc.backbones.spec import BackboneSpec, missing_weights, names_a_file, remember_weights
from s3dalc.core.errors import InputError, listed
from s3dalc.core.files import file_digest, read_json

SIDE = 224
KNOWN_BY_SHAPE = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152",
                  "vit_small_patch14_dinov2", "vit_base_patch14_dinov2", "vit_large_patch14_dinov2",
                  "vit_small_patch16_224", "vit_base_patch16_224")  # fmt: skip

Shapes = dict[str, torch.Size]


def identify(backbone: str, image_size: int | None) -> BackboneSpec:
    if backbone == hub.FAST:  # a saved model holds the full name, so `fast` may change
        backbone, image_size = hub.FAST_WEIGHTS, image_size or hub.FAST_SIDE
    file, cut = weights_file(backbone, hub.WEIGHTS), backbone == hub.CUT_RESNET
    sha256, normalisation = file_digest(file), None
    if names_a_file(backbone):
        backbone, architecture = str(file), _architecture_of(file)
        normalisation = _normalisation_of(file, architecture)
        remember_weights(file, sha256)
    elif not (architecture := hub.timm_name(backbone) or ""):
        config = hub.hub_file(backbone, hub.CONFIGS)
        if not timm_config(architecture := _config_beside(config)[0]):
            raise InputError(f"{backbone} does not name a timm architecture in its {config.name}.")
        normalisation = _normalisation_of(config, architecture)
    # OpenAI's CLIP models were trained with another activation than timm's default.
    if timm_config(quick := architecture.replace("_clip_", "_clip_quickgelu_")) and "." in quick:
        architecture = quick
    side = image_size or (64 if cut else _usual_side(architecture))
    spec = BackboneSpec(backbone, architecture, sha256, side, cut, normalisation=normalisation)
    return spec if names_a_file(backbone) else replace(spec, hub_file=file.name)


def local_weights(backbone: str, hub_files: tuple[str, ...]) -> Path | None:
    if names_a_file(backbone):
        return Path(backbone).expanduser().absolute()
    return hub.cached_file(backbone, hub_files)


def weights_file(backbone: str, hub_files: tuple[str, ...]) -> Path:
    file = local_weights(backbone, hub_files) or hub.hub_file(backbone, hub_files)
    if not file.is_file():
        raise missing_weights(file)
    return file


def _usual_side(architecture: str) -> int:
    """224, unless the network runs only at the size that it was trained at."""
    config = timm_config(architecture)
    if (trained_at := config.input_size[-1]) == SIDE or architecture.startswith("vit_"):
        return SIDE
    size: Any = {"img_size": SIDE} if config.fixed_input_size else {}
    try:
        with torch.device("meta"):
            timm.create_model(architecture, **size).eval()(torch.zeros(1, 3, SIDE, SIDE))
    except (AssertionError, RuntimeError):
        return trained_at
    return SIDE


def _architecture_of(file: Path) -> str:
    """Named by the file or by timm's config.json beside it, or else known by its shapes."""
    try:
        stored = _shapes(timm.models.load_state_dict(str(file)))
    except Exception as error:  # each file format fails in its own way
        raise InputError(f"cannot read weights from {file} ({error}). Replace it.") from None
    if named := next(filter(timm_config, _names_for(file)), None):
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
    architecture, details = _config_beside(file)
    yield f"{architecture}.{details.get('tag')}"
    yield architecture


def _config_beside(file: Path) -> tuple[str, dict[str, Any]]:
    """The architecture in timm's or OpenCLIP's config file, and what it says of the training."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # none, or another library's
        described = read_json(file.with_name("config.json"))
        return str(described["architecture"]), dict(described.get("pretrained_cfg", described))
    with suppress(OSError, ValueError, KeyError, TypeError):
        described = read_json(file.with_name("open_clip_config.json"))
        tower = described["model_cfg"]["vision_cfg"]
        return str(tower["timm_model_name"]), dict(described["preprocess_cfg"])
    return "", {}


def _normalisation_of(file: Path, architecture: str) -> dict[str, list[float]] | None:
    """None if the name settles it. One network is often trained with different statistics."""
    family, _, tag = architecture.partition(".")
    if tag and file.stem == architecture:
        return None
    described, details = _config_beside(file)
    if described == family and {"mean", "std"} <= details.keys():
        return {name: list(details[name]) for name in ("mean", "std")}
    if (
        not tag
        and described == family
        and (config := timm_config(f"{family}.{details.get('tag')}"))
    ):
        return {"mean": list(config.mean), "std": list(config.std)}
    names = timm.list_models(f"{family}.*", include_tags=True)
    statistics = {(c.mean, c.std) for n in names if (c := timm_config(n))}
    if not tag and len(statistics) > 1:
        raise InputError(
            f"{file} does not say how its images were normalised, and {family} is trained in "
            "several ways (such as DINO, MAE and DeiT). Put timm's config.json beside it, or name "
            f"it after its timm model and tag: {listed(names, 20)}."
        )
    return None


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
