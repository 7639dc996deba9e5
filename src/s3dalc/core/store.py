"""The cache that outlives a command. Whatever is damaged in it counts as missing.

A *slot* is a folder named by a hash of what decides its content. An *entry* is a file or folder
in a slot, named by its own checksum, so that no damage to it can go unnoticed.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from s3dalc.core.files import SCRATCH, file_digest, read_json, remove, scratch_folder, sweep

ANOTHER_STORE = "set S3DALC_STORE to another folder"


def store_root() -> Path:
    if chosen := os.environ.get("S3DALC_STORE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "s3dalc"


def slot_for(kind: str, key: str) -> Path:
    return store_root() / kind / key


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def new_entry(slot: Path, sole: bool = False) -> Iterator[Path]:
    """Yield a scratch name for a file or folder. A `sole` entry replaces the slot's others."""
    open_slot(slot)
    with scratch_folder(slot) as folder:
        yield folder / "new"
        entry = slot / _checksum(folder / "new")
        try:
            (folder / "new").replace(entry)
        except OSError:  # another process was faster, or a damaged folder is in the way
            if not is_intact(entry):
                (folder / "new").replace(entry)
    for other in entries(slot) if sole else []:
        if other != entry:
            drop(other)


def open_slot(slot: Path) -> None:
    if slot.is_file():
        drop(slot)
    try:
        slot.mkdir(parents=True, exist_ok=True)
        if not os.access(slot, os.W_OK):
            raise PermissionError(f"{slot} is read-only")
    except OSError as error:
        raise OSError(f"cannot use the store ({error}). Mend that, or {ANOTHER_STORE}.") from None


def entries(slot: Path) -> list[Path]:
    """Unchecked: use `is_intact` on those that are needed."""
    return sorted(slot.glob("[!.]*"))


def is_intact(entry: Path) -> bool:
    """A damaged entry is dropped."""
    with suppress(OSError):
        if _checksum(entry) == entry.name:
            return True
    drop(entry)
    return False


def find_entry(slot: Path) -> Path | None:
    return next(filter(is_intact, entries(slot)), None)


def require_entry(slot: Path) -> Path:
    if entry := find_entry(slot):
        return entry
    raise OSError(f"{slot} was emptied while in use. Run the command again.")


def remember(slot: Path, value: Any) -> None:
    with new_entry(slot, sole=True) as file:
        file.write_text(json.dumps(value), encoding="ascii")


def recall(slot: Path) -> Any:
    """What `remember` was given, or None."""
    with suppress(OSError):  # another process has just replaced it
        return read_json(entry) if (entry := find_entry(slot)) else None


def drop(path: Path) -> None:
    with suppress(OSError):
        remove(path)


def sweep_store() -> None:
    for depth in range(3):
        sweep(store_root().glob("*/" * depth + SCRATCH))


def _checksum(entry: Path) -> str:
    if entry.is_dir():
        return key_of({part.name: _checksum(part) for part in entry.iterdir()})
    return file_digest(entry)[:20]
