"""Notice any change to a dataset in the store. Files are read only if their stamps have changed."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from s3dalc.core.files import file_digest, read_json, write_json
from s3dalc.data.folders import walk_files


def seal(folder: Path) -> None:
    summaries = {"stamps": _summary(folder, _stamp), "content": _summary(folder, _content)}
    write_json(folder / ".seal", summaries)


def is_sealed(folder: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        sealed, stamps = read_json(folder / ".seal"), _summary(folder, _stamp)
        if sealed["stamps"] == stamps:
            return True
        if sealed["content"] == _summary(folder, _content):  # it was only copied
            write_json(folder / ".seal", sealed | {"stamps": stamps})
            return True
    return False


def _summary(folder: Path, describe: Callable[[str], object]) -> str:
    summary = hashlib.sha256()
    for parts in walk_files(str(folder)):
        summary.update(ascii((parts, describe(os.path.join(folder, *parts)))).encode())
    return summary.hexdigest()


def _stamp(file: str) -> object:
    info = os.lstat(file)
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _content(file: str) -> object:
    return os.path.isfile(file) and file_digest(Path(file))
