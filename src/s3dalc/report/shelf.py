"""Give each dataset, backbone and recipe its own folder under reports/, and copy a report there."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from s3dalc.files import read_json, remove, write_json
from s3dalc.settings import resolve
from s3dalc.study.experiment import Experiment

ORIGIN = "origin.json"


def report_folder(reports: Path, experiment: Experiment, manifest: Mapping[str, Any]) -> Path:
    folder, origin = reports / manifest["name"], manifest["origin"]
    if folder.exists() and not (
        (folder / ORIGIN).exists() and read_json(folder / ORIGIN) == origin
    ):
        folder = reports / f"{manifest['name']}-{origin[:6]}"  # another dataset of the same name
    if not folder.exists():
        write_json(folder / ORIGIN, origin)
    used, usual = experiment.settings(), resolve({}, experiment.dataset.defaults)
    differences = {
        "recipe": f"{used.recipe}_recipe",
        "backbone": Path(used.backbone).name,
        "trainable": f"trainable_{used.trainable}",
        "image_size": f"{used.image_size}px",
    }
    parts = [
        part for name, part in differences.items() if getattr(used, name) != getattr(usual, name)
    ]
    return folder / re.sub(r"[^\w.-]", "_", "-".join(parts))


def shelve(report: Path, folder: Path) -> None:
    """Replace the report's own files, and leave the other backbones' subfolders."""
    for entry in report.iterdir():
        remove(folder / entry.name)
    shutil.copytree(report, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
