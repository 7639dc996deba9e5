"""Read `<class>/<image>` folders, seeing through wrappers, links and clutter."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from s3dalc.core.errors import InputError, listed
from s3dalc.data.domain import MAX_ITEMS, Domain
from s3dalc.data.formats import is_image_file, is_sidecar, suffix_of

CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__", "System Volume Information"}
SPLIT = re.compile(
    r"(seg|images?|imgs?|data|raw)?[ _-]?(train(ing|val)?|test(ing)?|val(id|idation)?|dev"
    r"|eval(uation)?|holdout|pred(ict|iction)?|(un)?labell?ed)[ _-]?(set|data|images?|imgs?|\d+)?",
    re.IGNORECASE,
)
ALSO_CLASSES = ("train", "valid", "dev", "pred", "labeled", "labelled")

Parts = tuple[str, ...]


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER


def walk_files(folder: str, above: frozenset[str] = frozenset()) -> Iterator[Parts]:
    """The path parts of every file below a folder, in sorted order."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found)
    for name, is_folder in entries:
        if is_clutter(name):
            continue
        if is_folder:
            for parts in walk_files(os.path.join(folder, name), above | {real}):
                yield (name, *parts)
        else:
            yield (name,)


def read_folder(folder: Path) -> Domain:
    files, paths = [], []
    others: Counter[str] = Counter()
    for parts in walk_files(str(folder)):
        if is_image_file(path := os.path.join(folder, *parts)):
            files.append(parts)
            paths.append(path)
        elif not is_sidecar(parts[-1]):
            others[f".{suffix}" if (suffix := suffix_of(parts[-1])) else "with no suffix"] += 1
        if len(files) > MAX_ITEMS:
            raise InputError(f"{folder} holds over {MAX_ITEMS:,} images, the limit. Split it.")
    name = Path(os.path.abspath(folder)).name
    kinds = listed([f"{count:,} {kind}" for kind, count in others.most_common()])
    left_out = f"Left out {others.total():,} file(s) of {name} in no readable format: {kinds}."
    if not files:
        cure = (
            f"{left_out} Convert them." if others else "Expected <class>/<image> or loose images."
        )
        raise InputError(f"{folder} holds no images. {cure}")
    wrappers = os.path.commonprefix([parts[:-1] for parts in files])  # noqa: RUF071
    inner = [parts[len(wrappers) :] for parts in files]
    labels = [parts[0] if len(parts) > 1 else "" for parts in inner]
    splits = _split_folders(inner)
    fault = _repeated_layout(inner)
    if splits and not fault:
        fault = (
            f"its folders {listed(splits)} are named like splits of the data, and are not read as "
            "classes. Give the folder that holds the classes, or a list file with the labels"
        )
    return Domain(
        name,
        str(folder),
        paths,
        labels,
        labels_from="folders",
        wrapper=wrappers[-1] if wrappers and not any(labels) else "",
        layout_fault=fault,
        notes=(left_out,) if others else (),
    ).renamed(dict.fromkeys(splits, ""))


def _split_folders(files: list[Parts]) -> list[str]:
    """A train beside a bus is a class. Beside a test, or with classes of its own, it is not."""
    subfolders = defaultdict(set)
    for parts in files:
        if len(parts) > 1:
            subfolders[parts[0]].add(parts[1] if len(parts) > 2 else "")
    splits = sorted(filter(SPLIT.fullmatch, subfolders))
    if len(splits) == 1 and splits[0].lower() in ALSO_CLASSES:
        nested = [name for name, below in subfolders.items() if len(below) > 1 and "" not in below]
        return splits if nested == splits else []
    return splits


def _repeated_layout(files: list[Parts]) -> str:
    """Catch whole domains or splits that would otherwise be read as classes."""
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
