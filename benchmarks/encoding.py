"""Encode a folder of JPEGs, against each runtime. Ours also checks, hashes and caches each file."""

import os
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch

from benchmarks.fixtures import PHOTO_SIZES, write_photos
from benchmarks.measure import in_fresh_process, in_turns, require_same
from benchmarks.runtimes import ON_CPU, file_encoder, runtimes_with
from s3dalc.backbones.backbone import load_backbone
from s3dalc.backbones.weights import identify
from s3dalc.config.settings import Settings
from s3dalc.core.hardware import pick_hardware
from s3dalc.core.process import own_process
from s3dalc.data.reading import read_domain
from s3dalc.data.scan import scan

# With the photos in one turn on a CPU, which then takes a few seconds.
BACKBONES = {"vit_small_patch14_dinov2.lvd142m": 24, "resnet50.tv_in1k": 32, Settings.backbone: 8}
TURNS, GPU_PHOTOS = 5, 1024


def ours(backbone: str, precision: str, scratch: Path) -> Callable[[Sequence[str]], Any]:
    os.environ["S3DALC_STORE"] = mkdtemp(dir=scratch)
    loaded = load_backbone(identify(backbone, None), "none", pick_hardware(precision=precision))

    def encode(paths: Sequence[str]) -> np.ndarray:
        os.environ["S3DALC_STORE"] = mkdtemp(dir=scratch)
        return np.asarray(loaded.inputs(scan(read_domain(list(paths)))[0]))

    return encode


def contest(backbone: str, precision: str, photos: dict[str, list[str]], scratch: Path) -> Any:
    own_process()  # as the command and the pipeline do; the peers gain from it too
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = mkdtemp(dir=scratch)
    makers = {"ours": partial(ours, backbone, precision, scratch)}
    makers |= {n: partial(file_encoder, n, backbone, precision) for n in runtimes_with(precision)}
    return lambda: list(_lines(makers, photos, precision))


def _lines(makers: dict[str, Any], photos: dict[str, list[str]], precision: str) -> Iterator[str]:
    encoders, starts = {}, []
    for name, make in makers.items():
        start = time.perf_counter()
        encoders[name] = make()
        starts.append(f"{name} {time.perf_counter() - start:.1f} s")
    yield f"loading and compiling: {', '.join(starts)}"
    for kind, paths in photos.items():
        timed = in_turns({name: partial(encode, paths) for name, encode in encoders.items()}, TURNS)
        rates = ", ".join(f"{name} {len(paths) / t.seconds:.1f}" for name, t in timed.items())
        own, rows = timed.pop("ours"), [torch.tensor(t.answer) for t in timed.values()]
        gap = max(1 - torch.cosine_similarity(torch.tensor(own.answer), r).min() for r in rows)
        ratio = min(timing.seconds for timing in timed.values()) / own.seconds
        # Two int8 networks err apart. `precision` measures ours against fp32.
        same = require_same("cosines", float(gap), 0.2 if precision == "int8" else 0.01)
        yield f"{kind} photos a second: {rates}; {ratio:.2f}× the fastest; {same}"


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    most = max(BACKBONES.values()) if ON_CPU else GPU_PHOTOS
    photos = {kind: write_photos(scratch / kind, most, size) for kind, size in PHOTO_SIZES.items()}
    rows = [(name, pick_hardware().precision, count) for name, count in BACKBONES.items()]
    rows += [(Settings.backbone, "int8", 16)] if ON_CPU else []
    for backbone, precision, count in rows:
        some = {kind: paths[: count if ON_CPU else None] for kind, paths in photos.items()}
        for line in in_fresh_process(contest, backbone, precision, some, scratch).answer:
            yield f"{backbone} in {precision}, {line}"
