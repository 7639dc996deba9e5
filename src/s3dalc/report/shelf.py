"""Give each dataset and each change of settings its own folder under reports/."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from s3dalc.config.datasets import Dataset
from s3dalc.core.files import read_json, write_json
from s3dalc.core.store import key_of

ORIGIN, CONTENTS = "origin.json", ".contents.json"
LONGEST_NAME = 100


def report_folder(
    reports: Path, dataset: Dataset, name: str, differences: Mapping[str, str]
) -> Path:
    """Only the default settings get the dataset's own folder."""
    folder, origin = (
        reports / name,
        key_of(str(dataset.folder.resolve())) if dataset.folder else name,
    )
    is_ours = (folder / ORIGIN).exists() and read_json(folder / ORIGIN) == origin
    if any(folder.glob("[!.]*")) and not is_ours:  # another dataset of the same name
        folder = reports / f"{name}-{origin[:6]}"
    if not (folder / ORIGIN).exists():
        write_json(folder / ORIGIN, origin)
    return folder / folder_name(differences)


def folder_name(differences: Mapping[str, str]) -> str:
    """Such as `resnet50.tv_in1k,tau=0.7,seeds=0+1`. A hash makes up for any text that is lost."""
    values = {
        name: value[1:-1].replace(",", "+") or "none" if value.startswith("[") else value
        for name, value in differences.items()
    }
    whole = ",".join(v if name == "backbone" else f"{name}={v}" for name, v in values.items())
    safe = re.sub(r"[^\w.,=+@-]|\.$", "_", whole, flags=re.ASCII)[:LONGEST_NAME]
    return safe if safe == whole else f"{safe}-{key_of(whole)[:6]}"


def shelve(report: Path, folder: Path) -> None:
    """Only what the last report in `folder` wrote is removed."""
    earlier = read_json(folder / CONTENTS) if (folder / CONTENTS).exists() else []
    for file in _files(folder) & set(earlier) - _files(report):
        (folder / file).unlink()
    for file in _files(report):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(report / file, folder / file)
    write_json(folder / CONTENTS, sorted(_files(report)), indent=None)


def _files(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
