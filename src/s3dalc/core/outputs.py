"""The one rule for which of a user's files a command may replace, and how it does so.

An input is never replaced. A command's own earlier output is. Anything else takes `overwrite`.
"""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from s3dalc.core.errors import InputError
from s3dalc.core.files import SCRATCH, atomic, scratch_folder, sweep
from s3dalc.core.room import require_space

Inputs = Sequence[str | Path]
ANOTHER_PLACE = "choose another place"


def require_replaceable(
    file: Path,
    inputs: Inputs,
    overwrite: bool,
    is_earlier_output: Callable[[Path], bool] = lambda _: False,
) -> None:
    if file.is_dir():
        raise InputError(f"cannot write a file at {file}, which is a folder. Choose another name.")
    if not file.is_file():  # nothing is there to lose
        return
    refuse_inputs(file, inputs)
    if not (overwrite or is_stdout(file) or not file.stat().st_size or is_earlier_output(file)):
        raise InputError(
            f"{file} already exists. Choose another place, or ask to overwrite it "
            "(--overwrite; overwrite=True in Python)."
        )


def refuse_inputs(file: Path, inputs: Inputs) -> None:
    """By identity, which sees through links and through file systems that ignore case."""
    for other in inputs if file.exists() else []:
        if os.path.exists(other) and file.samefile(other):
            raise InputError(f"{file} is also an input, and would be lost. Choose another place.")


def require_writable_file(file: Path, size: int) -> None:
    if _is_written_in_place(file):
        return
    place = Path(os.path.realpath(file))
    if place.is_symlink() or (file.is_symlink() and not place.parent.is_dir()):
        raise InputError(f"{file} is a link to {place}, which cannot be reached. Mend the link.")
    require_writable_folder(file.parent if not file.is_symlink() else place.parent, size)


def require_writable_folder(folder: Path, size: int) -> None:
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        obstacle = "a file" if nearest.exists() else "a link that leads nowhere"
        raise InputError(
            f"cannot write in {folder}: {nearest} is {obstacle}. Choose another place."
        )
    require_space(nearest, size, "The output", ANOTHER_PLACE)
    try:
        with scratch_folder(nearest) as probe:  # it also meets quotas and read-only mounts
            (probe / "probe").write_bytes(b"0")
    except OSError as error:
        raise InputError(
            f"cannot write in {folder} ({error.strerror}). Choose another place."
        ) from None


def write_output(file: Path, content: bytes) -> None:
    """Links, pipes and devices are written through."""
    if is_stdout(file):
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    elif _is_written_in_place(file):
        file.write_bytes(content)
    else:
        place = Path(os.path.realpath(file))
        sweep(place.parent.glob(SCRATCH))
        with atomic(place) as scratch:
            scratch.write_bytes(content)
            with suppress(OSError):
                shutil.copymode(place, scratch)


def is_stdout(file: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(file.stat(), os.fstat(sys.stdout.fileno()))
    return False


def _is_written_in_place(file: Path) -> bool:
    return file.exists() and (is_stdout(file) or not file.is_file() or file.stat().st_nlink != 1)
