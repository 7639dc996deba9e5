"""Write files whole or not at all, and clear away what a killed process left."""

import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

SCRATCH = ".s3dalc-*.tmp"
OWNER = re.compile(r"\.s3dalc-(\w+)-(\d+)-")
ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """`hashlib.file_digest` takes small blocks, and in a thread waits for the GIL after each."""
    found = hashlib.new(algorithm)
    with path.open("rb") as file:
        while block := file.read(2**24):
            found.update(block)
    return found.hexdigest()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Its name holds its process, so that `sweep` can tell when nobody is writing there."""
    folder = parent / SCRATCH.replace("*", f"{_host()}-{os.getpid()}-{uuid.uuid4().hex[:8]}")
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove(folder)


def sweep(scratches: Iterable[Path]) -> None:
    for scratch in scratches:
        with suppress(OSError):
            if _is_abandoned(scratch):
                remove(scratch)


def _is_abandoned(scratch: Path) -> bool:
    if not (owner := OWNER.match(scratch.name)):
        return False
    if owner[1] != _host() or os.name != "posix":  # its process cannot be asked
        return time.time() - scratch.stat().st_mtime > ABANDONED_AFTER_SECONDS
    try:
        os.kill(int(owner[2]), 0)
    except ProcessLookupError:
        return True
    return False


def _host() -> str:
    """Containers may share a host name, but not their process numbers."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition(":")[2]
    return f"{zlib.crc32(os.fsencode(platform.node() + namespace)):x}"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch name for a file or folder; it becomes `path` only once complete."""
    with scratch_folder(path.parent) as folder:
        scratch = folder / "new"
        yield scratch
        if scratch.is_dir() and path.exists():
            path.rename(folder / "old")
        scratch.replace(path)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
