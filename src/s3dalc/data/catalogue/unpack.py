"""Unpack zip and tar archives, refusing members that would land outside the folder."""

import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tqdm import tqdm

from s3dalc.core.errors import InputError
from s3dalc.core.room import require_space


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                _check(archive, {member.name: member.size for member in tar}, folder)
                wanted = [member for member in tar if not member.isdev()]
                tar.extractall(folder, tqdm(wanted, archive.name, delay=1), filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                members = zipped.infolist()
                _check(archive, {m.filename: m.file_size for m in members}, folder)
                zipped.extractall(folder, tqdm(members, archive.name, delay=1))
    except (tarfile.OutsideDestinationError, tarfile.LinkOutsideDestinationError) as error:
        raise _outside(archive, error.tarinfo.name) from None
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
