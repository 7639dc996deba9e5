"""Files that outlive a command: where they go, what they are keyed by, how they are written."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent


def store_root() -> Path:
    if chosen := os.environ.get("S3DALC_STORE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "s3dalc"


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@cache
def code_key(*modules: str) -> str:
    """A hash of source files, so that stored results never outlive the code that made them."""
    files = [file for pattern in modules for file in sorted(PACKAGE.glob(pattern))]
    return key_of([file.read_text(encoding="utf-8") for file in files])


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch name for a file or folder; it becomes `path` only once complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    displaced = scratch.with_suffix(".old")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            path.rename(displaced)
        scratch.replace(path)
        remove(displaced)
    finally:
        remove(scratch)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_space(folder: Path, needed: int, purpose: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(
            f"{purpose} needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB "
            "free. Make room, or set S3DALC_STORE to a folder on a larger disk."
        )
