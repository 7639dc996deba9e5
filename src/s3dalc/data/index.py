"""Remember what was found in each file, so that an unchanged one is not read again.

It only saves time: if it is damaged, locked or read-only, the files are read.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

import PIL

from s3dalc.core.code import code_key
from s3dalc.core.store import drop, store_root
from s3dalc.data.images import digest

Finding = tuple[str, int]  # the content's digest, and the brightest value of a 16-bit image


def stamp_of(path: str) -> str:
    """It changes with the file, and with the code that decides whether the file is readable."""
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return ""
    state = info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
    described = os.path.abspath(path), state, code_key("data"), PIL.__version__
    return digest(ascii(described).encode())


def recall(stamps: Sequence[str]) -> dict[str, Finding]:
    with suppress(OSError), _index() as index:
        query = f"SELECT * FROM findings WHERE stamp IN ({','.join('?' * len(stamps))})"
        rows = index.execute(query, stamps)
        return {row[0]: row[1:3] for row in rows if _checksum(*row[:3]) == row[3]}
    return {}


def remember(findings: Mapping[str, Finding]) -> None:
    rows = [(stamp, *found, _checksum(stamp, *found)) for stamp, found in findings.items()]
    with suppress(OSError), _index() as index:
        index.executemany("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?)", rows)


def forget(path: str) -> None:
    with suppress(OSError), _index() as index:
        index.execute("DELETE FROM findings WHERE stamp = ?", [stamp_of(path)])


def _checksum(*cells: object) -> int:
    return zlib.crc32(ascii(cells).encode())


@contextmanager
def _index() -> Iterator[sqlite3.Connection]:
    file = store_root() / "files.sqlite"
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file)) as index, index:
            index.execute("PRAGMA synchronous = OFF")
            index.execute(
                "CREATE TABLE IF NOT EXISTS findings (stamp PRIMARY KEY, digest, brightest, sum)"
            )
            yield index
    except (sqlite3.Error, ValueError) as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            drop(file)
        raise OSError(error) from None
