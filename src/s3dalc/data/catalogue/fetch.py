"""Get a dataset's files onto the disk: build, download or unpack them, once."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from s3dalc.config.datasets import Dataset
from s3dalc.core.code import code_key
from s3dalc.core.errors import InputError, say
from s3dalc.core.files import atomic, remove
from s3dalc.core.room import require_space
from s3dalc.core.store import key_of, open_slot, slot_for
from s3dalc.data.catalogue.seal import is_sealed, seal
from s3dalc.data.catalogue.unpack import unpack


def fetch(dataset: Dataset, data_path: str | None) -> list[Path]:
    """The folders that hold the dataset's images and lists."""
    if dataset.folder:
        if data_path:
            raise InputError(f"dataset is the folder {dataset.folder}, so set data_path=auto.")
        if not dataset.folder.is_dir():
            raise InputError(
                f"dataset {dataset.folder} is not a folder on this machine. Correct it or, to work "
                "on pulled features, keep the settings that they were made with."
            )
        return [dataset.folder]
    if data_path:
        return _local(dataset, Path(data_path).expanduser())
    fill = _generate if dataset.generated else partial(_download_all, dataset)
    return [_once(_home(dataset), fill)]


def is_at_hand(dataset: Dataset, data_path: str | None) -> bool:
    """Whether this machine holds the images already."""
    return Path(dataset.folder or data_path or _home(dataset) / "files").expanduser().exists()


def _home(dataset: Dataset) -> Path:
    files = [(file["name"], file.get("md5")) for file in dataset.files]
    key = code_key("data/catalogue/digits") if dataset.generated else key_of(files)
    return slot_for("datasets", f"{dataset.name}-{key}")


def _once(home: Path, fill: Callable[[Path], None]) -> Path:
    open_slot(home)
    with FileLock(home / "lock"):  # queued experiments start together
        if not is_sealed(home / "files"):
            for abandoned in home.glob(".*"):
                remove(abandoned)
            with atomic(home / "files") as scratch:
                scratch.mkdir()
                fill(scratch)
                seal(scratch)
            remove(home / "downloads")
    return home / "files"


def _generate(folder: Path) -> None:
    from s3dalc.data.catalogue.digits import build_digits  # slow to import, and needed once

    build_digits(folder)


def _local(dataset: Dataset, path: Path) -> list[Path]:
    if not (path.is_absolute() and path.exists()):
        raise InputError(f"data_path {path} is not the absolute path of an archive or folder.")
    named = [path / file["name"] for file in dataset.files if not _is_list(file["name"])]
    archives = [path] if path.is_file() else [file for file in named if file.is_file()]
    if not archives:
        return [path]

    def unpack_all(folder: Path) -> None:
        for archive in archives:
            unpack(archive, folder)

    stamps = [(str(a.resolve()), a.stat().st_size, a.stat().st_mtime_ns) for a in archives]
    unpacked = _once(slot_for("datasets", f"{dataset.name}-{key_of(stamps)}"), unpack_all)
    return [unpacked, path] if path.is_dir() else [unpacked]


def _is_list(name: str) -> bool:
    return name.endswith(".txt")


def _download_all(dataset: Dataset, folder: Path) -> None:
    from s3dalc.data.catalogue.download import download

    downloads = folder.with_name("downloads")
    needed = int(2e9 * dataset.gigabytes)
    say(f"{dataset.title} needs about {needed / 1e9:.1f} GB to unpack, and half of that after.")
    have = sum(file.stat().st_size for file in downloads.glob("*"))
    require_space(downloads, needed - have, f"Downloading {dataset.title}")
    for file in dataset.files:
        download(file["urls"], downloads / file["name"], file.get("md5"))
    for file in (downloads / file["name"] for file in dataset.files):
        if _is_list(file.name):
            (folder / file.name).write_bytes(file.read_bytes())
            continue
        try:
            unpack(file, folder)
        except InputError:
            file.unlink()  # damaged: every later run would trip over it
            raise
