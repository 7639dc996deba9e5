"""Read `<class>/<image>` folders, seeing through wrappers, links and clutter."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from s3dalc.data.domain import Domain
from s3dalc.data.images import is_image_name
from s3dalc.errors import InputError, listed

MAX_ITEMS = 5_000_000
CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__", "System Volume Information"}


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER


def walk_images(folder: str, above: frozenset[str] = frozenset()) -> Iterator[tuple[str, ...]]:
    """The path parts of every image below a folder, in sorted order."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found)
    for name, is_folder in entries:
        if is_clutter(name):
            continue
        if is_folder:
            for parts in walk_images(os.path.join(folder, name), above | {real}):
                yield (name, *parts)
        elif is_image_name(name):
            yield (name,)


def read_folder(folder: Path) -> Domain:
    files = []
    for parts in walk_images(str(folder)):
        files.append(parts)
        if len(files) > MAX_ITEMS:
            raise InputError(f"{folder} holds over {MAX_ITEMS:,} images, the limit. Split it.")
    if not files:
        raise InputError(f"{folder} holds no images. Expected <class>/<image> or loose images.")
    wrappers = os.path.commonprefix([parts[:-1] for parts in files])  # noqa: RUF071
    inner = [parts[len(wrappers) :] for parts in files]
    labels = [parts[0] if len(parts) > 1 else "" for parts in inner]
    return Domain(
        name=Path(os.path.abspath(folder)).name,
        origin=str(folder),
        paths=[os.path.join(folder, *parts) for parts in files],
        labels=labels,
        # A lone subfolder is a wrapper, unless it bears the name of a class.
        aliases={"": wrappers[-1]} if wrappers and not any(labels) else {},
        layout_fault=_repeated_layout(inner),
    )


def _repeated_layout(files: list[tuple[str, ...]]) -> str:
    """Catch train/ and test/, or whole domains, that would otherwise be read as classes."""
    if any(len(parts) < 3 for parts in files):
        return ""
    leaves = defaultdict(set)
    for parts in files:
        leaves[parts[0]].add(parts[-2])
    if len(set.intersection(*leaves.values())) < 2:
        return ""
    return (
        f"its folders {listed(sorted(leaves))} hold subfolders of the same names, so either level "
        "could be the classes. Give one of those folders, or a list file with the labels"
    )
