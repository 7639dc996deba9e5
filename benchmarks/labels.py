"""A first `s3dalc fit`, with its imports, compilation and report; then `predict` on one image."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.fixtures import PHOTO_SIZES, write_photos
from benchmarks.measure import CHECKOUT, Timing, command, in_turns, versus

RELEASE = "406610b"  # its default backbone is DINOv2-S, in torch
PHOTOS_PER_DOMAIN = {"small": 300, "12-megapixel": 100}
DOMAINS = ("a", "b", "target")
ONLY_ENCODING = """
from glob import glob
from benchmarks.runtimes import file_encoder, pick_hardware
dino = "vit_small_patch14_dinov2.lvd142m"
file_encoder("OpenVINO", dino, pick_hardware().precision)(glob("*/*/*.jpg"))
"""


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=CHECKOUT)
    subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
    for kind, size in PHOTO_SIZES.items():
        folder, count = scratch / kind, PHOTOS_PER_DOMAIN[kind]
        for seed, name in enumerate(DOMAINS):
            write_photos(folder / name, count, size, classes=10, seed=seed)
        work = f"{len(DOMAINS) * count} {kind} photos"
        fit = ["fit", "--source", "a", "--source", "b", "--target", "target", "--out"]
        fast = _s3dalc(folder, "fast", *fit, "fast", "--set", "backbone=fast")
        peer = command([sys.executable, "-c", ONLY_ENCODING], folder, scratch / "store", every=5)
        yield f"{work}, backbone=fast against OpenVINO's DINOv2-S alone: {versus(fast, peer)}"
        new, old = (_s3dalc(folder, model, *fit, model) for model in ("default", RELEASE))
        yield f"{work}, the default against that of {RELEASE}: {versus(new, old)}"
        predicts = {
            model: partial(_s3dalc, folder, model, "predict", model, "a/0/0.jpg", "--out", "x.csv")
            for model in ("default", "fast", RELEASE)
        }
        waits = in_turns(predicts, 3).items()
        yield f"predict on one of them: {', '.join(f'{n} {t.seconds:.2f} s' for n, t in waits)}"


def _s3dalc(folder: Path, model: str, *arguments: str) -> Timing:
    """Each model has a store of its own, so that its `fit` starts with nothing."""
    code = (folder.parent if model == RELEASE else CHECKOUT) / "src"
    start = ["env", f"PYTHONPATH={code}", sys.executable, "-m", "s3dalc"]
    return command([*start, *arguments], folder, folder / f"store of {model}", every=5)
