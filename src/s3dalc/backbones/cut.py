"""A pretrained network as a sequence of stages, with a cut: frozen below, trained above."""

import logging
import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.deit import VisionTransformerDistilled
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from s3dalc.backbones.spec import BackboneSpec
from s3dalc.backbones.weights import timm_config, weights_file
from s3dalc.core.errors import InputError
from s3dalc.core.files import file_digest
from s3dalc.core.process import log_level


class Normalise(nn.Module):
    """Pixels [N, H, W, 3] from 0 to 255, to the network's input in channels-last order."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(config["std"]), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
        return images.contiguous() if images.is_mps else images  # see Hardware.memory_format


class Tokens(nn.Module):
    """The part of a ViT before its blocks."""

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, images: Tensor) -> Tensor:
        return self.vit.norm_pre(self.vit._pos_embed(self.vit.patch_embed(images)))


class ClassTokenBlock(nn.Module):
    """A ViT's last block. Only the class token is read, so most tokens skip the MLP."""

    # With fewer rows, BLAS changes kernel, and an image's last bits depend on its batch's size.
    KEPT = 8

    def __init__(self, block: Block, read: int | slice) -> None:
        super().__init__()
        self.block, self.read = block, read

    def forward(self, tokens: Tensor) -> Tensor:
        block = self.block
        kept = (tokens + block.ls1(block.attn(block.norm1(tokens))))[:, : self.KEPT]
        return (kept + block.ls2(block.mlp(block.norm2(kept))))[:, self.read]


class MeanToken(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens.mean(1)


class GridPool(nn.Module):
    """Average-pool to 3×3 and flatten, as one matrix product that every device and ONNX have."""

    shares: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        cells = torch.eye(side * side).view(-1, side, side)
        shares = nn.functional.adaptive_avg_pool2d(cells, 3).flatten(1)
        self.register_buffer("shares", shares, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) @ self.shares).flatten(1)


def cut_network(
    spec: BackboneSpec, trainable: str | int, pretrained: bool = True
) -> tuple[nn.Sequential, nn.Sequential]:
    """The frozen stages and the trainable ones."""
    stages = _stages(_network(spec, weights_file(spec.name) if pretrained else None), spec)
    blocks = len(stages) - 2
    if isinstance(trainable, int) and trainable > blocks:
        choices = f"none, all or 1 to {blocks}" if blocks else "none or all"
        raise InputError(f"trainable is {trainable}; for {spec.name} choose {choices}.")
    cut = (
        {"none": len(stages), "all": 0}[trainable] if isinstance(trainable, str) else -1 - trainable
    )
    frozen, top = nn.Sequential(*stages[:cut]).eval(), nn.Sequential(*stages[cut:]).eval()
    _fold_batch_norms(frozen)
    return frozen.requires_grad_(False), top


def _network(spec: BackboneSpec, file: Path | None) -> Any:
    if file and file_digest(file) != spec.sha256:
        raise InputError(
            f"{file} is not the backbone that this model needs: {spec.architecture} with SHA-256 "
            f"{spec.sha256}. Give that file as the backbone."
        )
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


def _stages(net: Any, spec: BackboneSpec) -> list[nn.Module]:
    """A stem, the blocks, and a pooling to one vector. Other families are one opaque stage."""
    normalise = Normalise(spec.normalisation or net.pretrained_cfg)
    if isinstance(net, timm.models.ResNet):
        layers: Any = [net.layer1, net.layer2, net.layer3, net.layer4][: 2 if spec.cut else 4]
        stem = nn.Sequential(normalise, net.conv1, net.bn1, net.act1, net.maxpool)
        pool = GridPool(math.ceil(spec.image_size / 8)) if spec.cut else net.global_pool
        return [stem, *(block for layer in layers for block in layer), pool]
    if isinstance(net, VisionTransformer) and net.global_pool == "token":
        *blocks, last = net.blocks
        if type(last) is Block:
            # A distilled ViT's output is the mean of its class and distillation tokens.
            both = isinstance(net, VisionTransformerDistilled) and not spec.first_token_only
            ends = [
                ClassTokenBlock(last, slice(2) if both else 0),
                nn.Sequential(net.norm, MeanToken() if both else net.fc_norm),
            ]
            del net.blocks, net.norm, net.fc_norm  # each parameter belongs to one stage
            return [nn.Sequential(normalise, Tokens(net)), *blocks, *ends]
    return [normalise, net]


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
