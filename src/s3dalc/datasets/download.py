"""Download a file with resume, and keep it only if it is the right one."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import requests
from tqdm import tqdm

from s3dalc.errors import InputError
from s3dalc.store import file_digest

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 2**16


def download(urls: Sequence[str], file: Path, md5: str | None) -> None:
    partial = file.with_name(file.name + ".part")
    file.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        try:
            _fetch_persistently(url, partial)
            _verify(partial, md5)
        except (requests.RequestException, ValueError) as error:
            cause = error if isinstance(error, ValueError | requests.HTTPError) else "no connection"
            failures.append(f"  {url}: {cause}")
        else:
            partial.replace(file)
            return
    raise InputError(
        f"cannot download {file.name}:\n" + "\n".join(failures) + "\nRun the command again to "
        "resume, or fetch the file by hand and give it, or its folder, as -S data_path=/abs/path."
    )


def _fetch_persistently(url: str, partial: Path) -> None:
    """Pick up after each dropped connection, for as long as that makes progress."""
    while True:
        before = _size(partial)
        try:
            return _fetch(url, partial, before)
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            if _size(partial) <= before:
                raise


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _fetch(url: str, partial: Path, have: int) -> None:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        if reply.status_code == requests.codes.range_not_satisfiable:  # nothing is missing
            return
        reply.raise_for_status()
        if "text/html" in reply.headers.get("Content-Type", ""):
            raise ValueError("the server sent a web page, perhaps about a download quota")
        start = have if reply.status_code == requests.codes.partial_content else 0
        total = start + int(reply.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if start else "wb") as file,
            tqdm(None, partial.stem, total, initial=start, unit="B", unit_scale=True) as bar,
        ):
            for chunk in reply.iter_content(CHUNK_BYTES):
                bar.update(file.write(chunk))


def _verify(partial: Path, md5: str | None) -> None:
    if not (file_digest(partial, "md5") == md5 if md5 else zipfile.is_zipfile(partial)):
        partial.unlink()
        raise ValueError(f"its checksum is not {md5}" if md5 else "it is not a zip archive")
