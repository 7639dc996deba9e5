"""Find the images that a list names."""

import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from unicodedata import normalize

from s3dalc.core.errors import InputError
from s3dalc.data.formats import is_image_name

SAMPLE = 100


def locate(names: list[str], file: Path, image_root: Path | None) -> list[str]:
    """Each name's path, or "" if it cannot be an image's."""
    by_stem = cache(_images_by_stem)

    def path_of(name: str, root: Path) -> str:
        path = os.path.join(root, name)
        if not name.isascii():  # macOS and Linux spell accents differently
            forms = (os.path.join(root, normalize(form, name)) for form in ("NFC", "NFD"))
            path = next(filter(os.path.exists, (path, *forms)), path)
        if is_image_name(name) or os.path.isfile(path):
            return path
        folder, stem = os.path.split(path)  # Kaggle leaves the suffix out
        matches = by_stem(folder).get(stem, [])
        return os.path.join(folder, matches[0]) if len(matches) == 1 else ""

    def hits(root: Path) -> int:
        sample = names[:: len(names) // SAMPLE + 1]
        return sum(os.path.isfile(path_of(name, root)) for name in sample)

    root = image_root or max(_roots(file), key=hits)
    paths = [path_of(name, root) for name in names]
    if not any(map(os.path.isfile, paths)):
        example = next(filter(None, paths), os.path.join(root, names[0]))
        raise InputError(
            f"{file} names no image that exists: looked for {example[:300]}. Put the list in the "
            "root folder of the images, with paths that start from there, as `path label` lines "
            "or CSV headed `path,label`."
        )
    return paths


def _roots(file: Path) -> list[Path]:
    """The list's folder, its parent, one named for it, and the working folder, in that order."""
    stem = re.sub(r"(?i)[_-]?labels?$", "", file.stem) or "train"
    named = (stem, f"{stem}/{stem}", f"{stem}/images", f"{stem}_images", f"images/{stem}", "images")
    parent = Path(os.path.normpath(file.parent / os.pardir))
    return [file.parent, parent, *(file.parent / name for name in named), Path()]


def _images_by_stem(folder: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in filter(is_image_name, os.listdir(folder) if os.path.isdir(folder) else []):
        found[name.rpartition(".")[0]].append(name)
    return found
