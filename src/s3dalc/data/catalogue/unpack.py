"""Unpack zip and tar archives, refusing members that would land outside the folder."""

import os
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tqdm import tqdm

from s3dalc.core.errors import InputError
from s3dalc.core.room import require_space


def unpack(archive: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                _check(archive, {member.name: member.size for member in tar}, folder)
                _unpack_tar(tar, archive, folder)
        else:
            with zipfile.ZipFile(archive) as zipped:
                members = zipped.infolist()
                _check(archive, {m.filename: m.file_size for m in members}, folder)
                zipped.extractall(folder, tqdm(members, archive.name, delay=1))
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        KeyError,
    ) as error:
        raise InputError(
            f"cannot unpack {archive} ({error}). Give a complete zip or tar archive, or a folder."
        ) from None


def _unpack_tar(tar: tarfile.TarFile, archive: Path, folder: Path) -> None:
    """Python before 3.11.4 has no safe `extractall`. We take contents, not modes or devices."""
    links = []
    for member in tqdm(tar.getmembers(), archive.name, delay=1):
        place = folder / member.name
        _require_inside(archive, place.parent if place != folder else place, folder)
        (place if member.isdir() else place.parent).mkdir(parents=True, exist_ok=True)
        if member.issym():
            links.append((place, member.linkname))
        elif (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
            place.unlink(missing_ok=True)
            with place.open("wb") as file:
                shutil.copyfileobj(content, file)
    # Links come last, so that nothing is written through one, and are judged together.
    for place, target in links:
        if place.is_dir():
            raise InputError(
                f"{archive} holds files under the link {place.name!r}. Use another copy."
            )
        place.unlink(missing_ok=True)
        place.symlink_to(target)
    for place, _ in links:
        _require_inside(archive, place, folder)


def _require_inside(archive: Path, place: Path, folder: Path) -> None:
    if not Path(os.path.realpath(place)).is_relative_to(os.path.realpath(folder)):
        raise _outside(archive, place.name)


def _check(archive: Path, sizes: dict[str, int], folder: Path) -> None:
    for name in sizes:
        path = PureWindowsPath(name)  # which splits at both kinds of slash
        if path.anchor or ".." in path.parts:
            raise _outside(archive, name)
    require_space(folder, sum(sizes.values()), f"Unpacking {archive.name}")


def _outside(archive: Path, name: str) -> InputError:
    return InputError(
        f"{archive} holds {name!r}, which leads outside its folder. Use another copy."
    )
