"""Load a pretrained network, and cut it: frozen below, trained above."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from s3dalc.backbones.hub import timm_config
from s3dalc.backbones.spec import BackboneSpec
from s3dalc.backbones.stages import PartlyTrained, blocks_of, stages_of
from s3dalc.backbones.weights import weights_file
from s3dalc.core.errors import InputError
from s3dalc.core.process import log_level


def cut_network(
    spec: BackboneSpec, trainable: str | int, pretrained: bool = True
) -> tuple[nn.Sequential, nn.Sequential]:
    """The frozen stages and the trainable ones."""
    net = _network(spec, weights_file(spec.name, (spec.hub_file,)) if pretrained else None)
    stages = stages_of(net, spec, in_blocks=isinstance(trainable, int))
    if isinstance(trainable, int):
        blocks = blocks_of(net) if net in stages else stages[1:-1]
        if trainable > len(blocks):
            choices = f"none, all or 1 to {len(blocks)}" if blocks else "none or all"
            raise InputError(f"trainable is {trainable}; for {spec.name} choose {choices}.")
        if net in stages:
            trained = {name for block in blocks_of(net)[-trainable:] for name in block}
            return nn.Sequential(), nn.Sequential(stages[0], PartlyTrained(net, trained)).eval()
    cut = (
        {"none": len(stages), "all": 0}[trainable] if isinstance(trainable, str) else -1 - trainable
    )
    frozen, top = nn.Sequential(*stages[:cut]).eval(), nn.Sequential(*stages[cut:]).eval()
    _fold_batch_norms(frozen)
    return frozen.requires_grad_(False), top


def _network(spec: BackboneSpec, file: Path | None) -> Any:
    if file:
        spec.require_weights(file)
    config = timm_config(spec.architecture)
    if config is None:
        raise InputError(f"this version of timm has no {spec.architecture}. Upgrade it.")
    size = {"img_size": spec.image_size} if config.fixed_input_size else {}
    with log_level("timm.models._builder", logging.INFO) as log:
        log.addFilter(_refuse_missing_weights)
        try:
            return timm.create_model(
                spec.architecture,
                pretrained=file is not None,
                pretrained_cfg_overlay={"file": str(file), "custom_load": False},
                num_classes=0,
                **size,  # type: ignore[arg-type]
            )
        except Exception as error:  # each file format fails in its own way
            cause = f"cannot load {file} as {spec.architecture} ({str(error).splitlines()[0]})"
            raise InputError(f"{cause}. Replace it.") from None
        finally:
            log.removeFilter(_refuse_missing_weights)


def _refuse_missing_weights(record: logging.LogRecord) -> bool:
    """timm only logs it when a file lacks weights, and leaves those layers random."""
    if record.getMessage().startswith("Missing keys"):
        raise ValueError("it lacks some of that network's weights")
    return False


def _fold_batch_norms(frozen: nn.Module) -> None:
    for parent, conv, norm in list(_conv_norm_pairs(frozen)):
        setattr(parent, conv, fuse_conv_bn_eval(getattr(parent, conv), getattr(parent, norm)))
        setattr(parent, norm, nn.Identity())


def _conv_norm_pairs(frozen: nn.Module) -> Iterator[tuple[nn.Module, str, str]]:
    """Only in containers whose children are known to run in the order they are listed."""
    ordered = (nn.Sequential, timm.models.resnet.BasicBlock, timm.models.resnet.Bottleneck)
    for parent in frozen.modules():
        if type(parent) in ordered:
            for (first, conv), (second, norm) in pairwise(parent.named_children()):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    yield parent, first, second
