"""Encode a folder of JPEGs. Ours also checks and hashes every file, and writes its cache."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import plain
from benchmarks.fixtures import write_photos
from benchmarks.measure import in_fresh_process, matmul_rate, require_same, versus
from s3dalc.backbones.backbone import load_backbone
from s3dalc.backbones.weights import identify
from s3dalc.core.hardware import pick_hardware
from s3dalc.core.process import own_process
from s3dalc.data.reading import read_domain
from s3dalc.data.scan import scan

BACKBONES = ("vit_small_patch14_dinov2.lvd142m", "resnet50.tv_in1k")
PHOTOS = {"small": ((500, 375), 256), "12-megapixel": ((4000, 3000), 64)}


def ours(backbone: str, paths: list[str], scratch: Path) -> Callable[[], Any]:
    own_process()  # as the command and the pipeline do
    os.environ["S3DALC_STORE"] = mkdtemp(dir=scratch)
    loaded = load_backbone(identify(backbone, None), "none", pick_hardware())
    loaded.width(read_domain(paths))
    return lambda: np.asarray(loaded.inputs(scan(read_domain(paths))[0]))


def baseline(backbone: str, paths: list[str]) -> Callable[[], Any]:
    net, device = plain.network(backbone).eval(), pick_hardware().device
    net(torch.zeros(1, 3, plain.SIDE, plain.SIDE, device=device))

    @torch.inference_mode()
    def encode() -> np.ndarray:
        batches = plain.loader(paths, plain.RESIZE, 8 if device.type == "cpu" else 64)
        return torch.cat([net(batch.to(device)).cpu() for batch in batches]).numpy()

    return encode


def flops_per_image(backbone: str) -> int:
    net = plain.network(backbone).cpu().eval()
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        net(torch.zeros(1, 3, plain.SIDE, plain.SIDE))
    return counter.get_total_flops()


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    for kind, (size, count) in PHOTOS.items():
        count *= 1 if pick_hardware().device.type == "cpu" else 8
        paths = write_photos(scratch / kind, count, size)
        for backbone in BACKBONES:
            fast = in_fresh_process(ours, backbone, paths, scratch)
            slow = in_fresh_process(baseline, backbone, paths)
            cosines = torch.cosine_similarity(torch.tensor(fast.answer), torch.tensor(slow.answer))
            share = count * flops_per_image(backbone) / fast.seconds / matmul_rate()
            yield (
                f"{backbone}, {count} {kind} photos: {versus(fast, slow)}; {share:.0%} of the "
                f"matrix-multiply rate; {require_same('cosines', 1 - cosines.min().item(), 0.01)}"
            )
