"""From a backbone's name to its files on the Hugging Face Hub, or in that hub's cache."""

import difflib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from s3dalc.backbones.spec import HUB_PREFIX, TIMM_FILE
from s3dalc.core.errors import InputError, listed
from s3dalc.core.retry import with_retries

WEIGHTS = (TIMM_FILE, "open_clip_model.safetensors", "pytorch_model.bin")
CONFIGS = ("config.json", "open_clip_config.json")
LONGEST_WAIT = 86_400  # in seconds; the hub client's connections overflow on one of over 24 days
CUT_RESNET = "resnet18_cut"  # for small, simple images, where the last layers only hurt
CUT_RESNET_WEIGHTS = "resnet18.a1_in1k"
FAST, FAST_WEIGHTS, FAST_SIDE = "fast", "vit_small_patch14_dinov2.lvd142m", 182


def timm_config(name: str) -> Any:
    with suppress(RuntimeError):  # an unknown tag
        return timm.get_pretrained_cfg(name)
    return None


def timm_name(backbone: str) -> str | None:
    """The architecture and tag, or None for a repository that timm does not list."""
    name = backbone.removeprefix(HUB_PREFIX).removeprefix("timm/")
    config = timm_config(CUT_RESNET_WEIGHTS if name == CUT_RESNET else name)
    if config and config.hf_hub_id:
        return f"{config.architecture}.{config.tag}"
    if config and config.url:
        raise InputError(
            f"{backbone} is not on the Hugging Face Hub. Fetch {config.url}, name it after its "
            "timm model, and give its path as the backbone."
        )
    if "/" in backbone:
        return None
    raise InputError(f"unknown backbone {backbone!r}. {_choices(name)}")


def cached_file(backbone: str, names: tuple[str, ...]) -> Path | None:
    found = (try_to_load_from_cache(_repository(backbone), name) for name in names)
    return next((Path(file) for file in found if isinstance(file, str)), None)


def hub_file(backbone: str, names: tuple[str, ...]) -> Path:
    """The first of `names` that can be fetched."""
    if file := cached_file(backbone, names):
        return file
    repository = _repository(backbone)
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    for name in names:
        try:
            return Path(with_retries(partial(hf_hub_download, repository, name), broken_link=()))
        except Exception as error:  # the hub client raises types from several libraries
            cause = type(error).__name__
    known = timm_name(backbone)
    how = f"name them {known}.safetensors" if known else "keep its config file beside them"
    raise InputError(
        f"cannot download backbone {backbone} ({cause}). Fetch the weights from "
        f"https://huggingface.co/{repository}, {how}, and give their path as the backbone."
        + ("" if known else f" Or: {_choices(repository.partition('/')[2])}")
    )


def _repository(backbone: str) -> str:
    name = timm_name(backbone)
    return timm_config(name).hf_hub_id if name else backbone.removeprefix(HUB_PREFIX)


def _choices(name: str) -> str:
    close = difflib.get_close_matches(name, timm.list_pretrained(), 3)
    names = dict.fromkeys([*close, FAST_WEIGHTS, "resnet50.tv_in1k"])
    return (
        f"Choose a name from timm.list_pretrained(), such as {listed(list(names))}; or "
        f"{FAST}; or {CUT_RESNET}; or {HUB_PREFIX}owner/repository; or a local weights file."
    )
