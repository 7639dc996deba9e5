"""From the `backbone` setting to an exact architecture and weights file."""

import difflib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from s3dalc.errors import InputError, listed
from s3dalc.store import file_digest, read_json

CUT_RESNET = "resnet18_cut"  # for small, simple images, where the last layers only hurt
CUT_RESNET_WEIGHTS = "resnet18.a1_in1k"
WEIGHTS_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
KNOWN_BY_SHAPE = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152",
                  "vit_small_patch14_dinov2", "vit_base_patch14_dinov2", "vit_large_patch14_dinov2",
                  "vit_small_patch16_224", "vit_base_patch16_224")  # fmt: skip


@dataclass(frozen=True)
class BackboneSpec:
    """All that is needed to build the same backbone again."""

    name: str  # a timm name, CUT_RESNET, or the absolute path of a weights file
    architecture: str
    sha256: str
    image_size: int
    cut: bool


def identify(backbone: str, image_size: int | None) -> BackboneSpec:
    file = weights_file(backbone)
    local, cut = _is_file_name(backbone), backbone == CUT_RESNET
    return BackboneSpec(
        name=str(file) if local else backbone,
        architecture=_architecture_of(file) if local else _timm_name(backbone),
        sha256=file_digest(file),
        image_size=image_size or (64 if cut else 224),
        cut=cut,
    )


def weights_file(backbone: str) -> Path:
    if _is_file_name(backbone):
        file = Path(backbone).expanduser().absolute()
        if not file.is_file():
            raise InputError(f"backbone weights file {file} does not exist. Give its full path.")
        return file
    repository = timm.get_pretrained_cfg(_timm_name(backbone)).hf_hub_id  # type: ignore[union-attr]
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub client raises types from several libraries
        raise InputError(
            f"cannot download backbone {backbone} ({type(error).__name__}). Fetch model.safetensors "
            f"from https://huggingface.co/{repository} and give its path as the backbone."
        ) from None


def _is_file_name(backbone: str) -> bool:
    return backbone.endswith(WEIGHTS_SUFFIXES) or "/" in backbone.removeprefix("timm/")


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
    with suppress(RuntimeError):
        if timm.get_pretrained_cfg(file.stem):
            return file.stem
    config = file.with_name("config.json")
    if config.exists() and "architecture" in (described := read_json(config)):
        tag = described.get("pretrained_cfg", {}).get("tag")
        return described["architecture"] + (f".{tag}" if tag else "")
    try:
        stored = timm.models.load_state_dict(str(file))
    except Exception as error:  # each file format fails in its own way
        raise InputError(f"cannot read weights from {file} ({error}). Replace it.") from None
    shapes = {k: v.shape for k, v in stored.items() if v.ndim and not k.startswith(("fc", "head"))}
    for architecture in KNOWN_BY_SHAPE:
        with torch.device("meta"):
            needed = timm.create_model(architecture, num_classes=0).state_dict()
        if shapes == {name: tensor.shape for name, tensor in needed.items() if tensor.ndim}:
            return architecture
    raise InputError(
        f"cannot tell the architecture of {file}. Name the file after its timm model, "
        "such as convnext_tiny.safetensors."
    )
