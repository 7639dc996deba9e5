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

from s3dalc.backbones.spec import BackboneSpec, names_a_file, remember_weights
from s3dalc.core.errors import InputError, listed
from s3dalc.core.files import file_digest, read_json
from s3dalc.core.retry import with_retries

HUB_FILE = "model.safetensors"
CUT_RESNET = "resnet18_cut"  # for small, simple images, where the last layers only hurt
CUT_RESNET_WEIGHTS = "resnet18.a1_in1k"
KNOWN_BY_SHAPE = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152",
                  "vit_small_patch14_dinov2", "vit_base_patch14_dinov2", "vit_large_patch14_dinov2",
                  "vit_small_patch16_224", "vit_base_patch16_224")  # fmt: skip

Shapes = dict[str, torch.Size]


def identify(backbone: str, image_size: int | None) -> BackboneSpec:
    file, cut = weights_file(backbone), backbone == CUT_RESNET
    sha256, side = file_digest(file), image_size or (64 if cut else 224)
    if not names_a_file(backbone):
        return BackboneSpec(backbone, _timm_name(backbone), sha256, side, cut)
    architecture = _architecture_of(file)
    normalisation = _normalisation_of(file, architecture)
    remember_weights(file, sha256)
    return BackboneSpec(str(file), architecture, sha256, side, cut, normalisation=normalisation)


def local_weights(backbone: str) -> Path | None:
    if names_a_file(backbone):
        return Path(backbone).expanduser().absolute()
    cached = try_to_load_from_cache(_repository(backbone), HUB_FILE)
    return Path(cached) if isinstance(cached, str) else None


def weights_file(backbone: str) -> Path:
    if file := local_weights(backbone):
        if not file.is_file():
            raise InputError(f"backbone weights file {file} does not exist. Give its full path.")
        return file
    repository = _repository(backbone)
    try:
        return Path(with_retries(lambda: hf_hub_download(repository, HUB_FILE), broken_link=()))
    except Exception as error:  # the hub client raises types from several libraries
        raise InputError(
            f"cannot download backbone {backbone} ({type(error).__name__}). Fetch {HUB_FILE} from "
            f"https://huggingface.co/{repository}, name it {_timm_name(backbone)}.safetensors, "
            "and give its path as the backbone."
        ) from None


def timm_config(name: str) -> Any:
    with suppress(RuntimeError):  # an unknown tag
        return timm.get_pretrained_cfg(name)
    return None


def _repository(backbone: str) -> str:
    return timm_config(_timm_name(backbone)).hf_hub_id


def _timm_name(backbone: str) -> str:
    name = CUT_RESNET_WEIGHTS if backbone == CUT_RESNET else backbone.removeprefix("timm/")
    if (config := timm_config(name)) and config.hf_hub_id:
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
    """The architecture in timm's config.json, and what it says of the training."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # none, or another library's
        described = read_json(file.with_name("config.json"))
        return str(described["architecture"]), dict(described.get("pretrained_cfg", described))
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
