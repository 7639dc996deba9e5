"""A timm network as a list of stages: a stem, the blocks, and a pooling to one vector."""

import copy
import math
from typing import Any, Self

import timm
import torch
from timm.models.deit import VisionTransformerDistilled
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from s3dalc.backbones.spec import BackboneSpec

NUMBERED_BLOCKS = {  # for the few families that do not group their own parameters
    "stem": r"^(?:stem|patch_embed|pos_embed|cls_token)",
    "blocks": [(r"^\D*(\d+)\.blocks\.(\d+)", None), (r"^\D*(\d+)", None)],
}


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


class Pooling(nn.Module):
    """The part of a ViT after its blocks, for one that pools all its tokens, as SigLIP does."""

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, tokens: Tensor) -> Tensor:
        return self.vit.forward_head(self.vit.norm(tokens))


class PartlyTrained(nn.Module):
    """A network that cannot be taken apart. It runs whole, and only the named parameters learn."""

    def __init__(self, net: nn.Module, trained: set[str]) -> None:
        super().__init__()
        self.net = net
        for name, parameter in net.named_parameters():
            parameter.requires_grad_(name in trained)

    def train(self, mode: bool = True) -> Self:
        """Frozen batch norms keep their statistics."""
        for module in self.modules():
            module.training = mode and any(p.requires_grad for p in module.parameters())
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.net(images)


def blocks_of(net: Any) -> list[list[str]]:
    """The parameters' names, in timm's own groups. A lone norm joins the block before it."""
    blocks: list[list[str]] = []
    matcher = net.group_matcher() if hasattr(net, "group_matcher") else NUMBERED_BLOCKS
    for names in timm.models.group_parameters(net, matcher).values():
        if not blocks or any(net.get_parameter(name).ndim > 1 for name in names):
            blocks.append([])
        blocks[-1] += names
    return blocks[1:]  # the first is the stem


def stages_of(net: Any, spec: BackboneSpec, in_blocks: bool) -> list[nn.Module]:
    """A network that is not a ResNet or a ViT is one opaque stage, after the normalisation."""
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
    if in_blocks and type(net) is VisionTransformer and net.global_pool == "map":
        blocks, pooling = list(net.blocks), Pooling(net)
        del net.blocks
        below: Any = copy.deepcopy(net)
        del net.patch_embed, net.pos_embed, below.norm, below.attn_pool
        return [nn.Sequential(normalise, Tokens(below)), *blocks, pooling]
    return [normalise, net]
