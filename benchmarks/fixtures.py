"""Made-up inputs and scratch projects. No setting was tuned on them."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from benchmarks.measure import CHECKOUT

PHOTO_SIZES = {"small": (500, 375), "12-megapixel": (4000, 3000)}


def write_photos(
    folder: Path, count: int, size: tuple[int, int], classes: int = 1, seed: int = 0
) -> list[str]:
    """JPEGs with large shapes and fine grain, which compress about as photos do."""
    rng = np.random.default_rng(seed)
    grain = Image.fromarray(rng.integers(256, size=size[::-1], dtype=np.uint8)).convert("RGB")
    paths = []
    for number in range(count):
        shapes = Image.fromarray(rng.integers(256, size=(9, 12, 3), dtype=np.uint8)).resize(size)
        path = folder / str(number % classes) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.blend(shapes, grain, 0.08).save(path, quality=90)
        paths.append(str(path))
    return paths


def write_features(folder: Path, sizes: Sequence[int], classes: int, width: int = 384) -> None:
    """A Gaussian per class, moved in each domain as a whole and class by class."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    means = 0.25 * rng.standard_normal((classes, width), np.float32)
    for number, size in enumerate(sizes):
        moves = (rng.standard_normal((rows, width), np.float32) for rows in (1, classes))
        y = rng.integers(classes, size=size)
        x = (means + 0.15 * sum(moves))[y] + rng.standard_normal((size, width), np.float32)
        np.savez(folder / f"domain{number}.npz", x=x, y=y)


def copy_project(folder: Path, **params: Any) -> Path:
    for name in ("src", "stages", "datasets", ".dvc/plots"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(CHECKOUT / name, folder / name)
    chosen = yaml.safe_load((CHECKOUT / "params.yaml").read_bytes()) | params
    (folder / "params.yaml").write_text(yaml.safe_dump(chosen))
    identity = [["config", "user.name", "bench"], ["config", "user.email", "bench@example.com"]]
    for arguments in (["init", "-q"], *identity, ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)
    return folder
