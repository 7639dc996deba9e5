"""Hash and verify every item once, before any long work."""

import hashlib
import os
import sqlite3
import stat
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from tqdm import tqdm

from s3dalc.data.domain import Domain
from s3dalc.data.images import MAX_FILE_BYTES, TOO_LARGE, find_problem
from s3dalc.errors import InputError
from s3dalc.store import store_root

CHUNK = 512


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def scan(domain: Domain) -> tuple[Domain, dict[str, str]]:
    """The readable items with their digests, and what is wrong with each of the others."""
    if domain.features is not None:
        return replace(domain, digests=[digest(row.data) for row in domain.features]), {}
    try:
        found = _scan_files(domain)
    except sqlite3.Error as error:
        raise OSError(f"cannot use the file index in {store_root()}: {error}") from None
    problems = {path: why for path, (_, why) in zip(domain.paths, found, strict=True) if why}
    readable = [row for row, (_, why) in enumerate(found) if not why]
    return replace(domain, digests=[value for value, _ in found]).keep(readable), problems


def scan_all(domains: Sequence[Domain], skip: bool) -> tuple[list[Domain], dict[str, str]]:
    """Scan several domains. Unless `skip`, one error names every unreadable file."""
    scanned = [scan(domain) for domain in domains]
    problems = {path: why for _, found in scanned for path, why in found.items()}
    if problems and not skip:
        raise InputError(
            f"{len(problems)} unreadable image(s). Replace or remove them, or set "
            "skip_unreadable=true to leave them out:\n"
            + "\n".join(f"  {path}: {why}" for path, why in problems.items())
        )
    for domain, _ in scanned:
        if not len(domain):
            raise InputError(f"{domain.origin} has no readable images. Check its paths.")
    return [domain for domain, _ in scanned], problems


def describe_skipped(problems: dict[str, str]) -> list[str]:
    return [f"Unreadable: {path}: {why}" for path, why in problems.items()]


def _scan_files(domain: Domain) -> list[tuple[str, str]]:
    """A digest or a problem for each file. Files unchanged since the last scan are not read."""
    store_root().mkdir(parents=True, exist_ok=True)
    found: list[tuple[str, str]] = []
    with (
        closing(sqlite3.connect(store_root() / "files.sqlite", timeout=120)) as index,
        ThreadPoolExecutor(os.cpu_count()) as pool,
        tqdm(total=len(domain), desc=f"Checking {domain.name}", unit="file", delay=1) as bar,
    ):
        index.execute("PRAGMA synchronous = OFF")
        index.execute("CREATE TABLE IF NOT EXISTS files (stamp TEXT PRIMARY KEY, digest TEXT)")
        for start in range(0, len(domain), CHUNK):
            paths = domain.paths[start : start + CHUNK]
            stamps = [_stamp(path) for path in paths]
            query = f"SELECT * FROM files WHERE stamp IN ({','.join('?' * len(stamps))})"
            known = dict(index.execute(query, stamps))
            new = [path for path, stamp in zip(paths, stamps, strict=True) if stamp not in known]
            fresh = pool.map(_inspect, new)
            chunk = [(known[stamp], "") if stamp in known else next(fresh) for stamp in stamps]
            good = [(s, d) for s, (d, _) in zip(stamps, chunk, strict=True) if d and s not in known]
            with index:
                index.executemany("INSERT OR REPLACE INTO files VALUES (?, ?)", good)
            found += chunk
            bar.update(len(paths))
    return found


def _stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    place = digest(os.fsencode(os.path.abspath(path)))
    return f"{place} {info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def _inspect(path: str) -> tuple[str, str]:
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            return "", "not a regular file"
        if info.st_size > MAX_FILE_BYTES:
            return "", TOO_LARGE
        with open(path, "rb") as file:
            content = file.read()
    except OSError as error:
        return "", str(error.strerror)
    problem = find_problem(content)
    return ("", problem) if problem else (digest(content), "")
