"""Which files are images."""

import os

from PIL import Image

# HEIC is listed so that it stops a run as unreadable: it is usually a phone's only copy.
SUFFIXES = ("jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "ppm", "pgm",
            "pbm", "pnm", "jp2", "tga", "avif", "heic", "heif")  # fmt: skip
SIDECARS = ("txt", "csv", "tsv", "json", "jsonl", "xml", "yaml", "yml", "md", "db", "ini")
# Pillow would open these as a second copy of another file, or as a raw photo's thumbnail.
COPIES = ("bak", "tmp", "part", "crdownload", "cr2", "nef", "arw", "dng", "pef", "srw", "thm")
SURE_BY_CONTENT = ("JPEG", "MPO", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000")
# Pillow knows these, but needs another program to read them.
FOREIGN_FORMATS = ("EPS", "HDF5", "BUFR", "GRIB", "MPEG", "WMF")


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1][1:].lower()


def is_image_name(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in SUFFIXES


def is_sidecar(name: str) -> bool:
    return suffix_of(name) in SIDECARS or name.lower().startswith(("readme", "licen"))


def is_image_file(path: str) -> bool:
    """By its name if that is a usual one, and otherwise by its first bytes."""
    if is_image_name(path):
        return True
    suffix = suffix_of(path)
    if suffix in SIDECARS + COPIES or path.endswith(("~", "_original")) or not os.path.isfile(path):
        return False
    try:
        with Image.open(path) as image:
            kind = image.format
    except Exception:  # each of Pillow's plugins refuses a file in its own way
        return False
    named = kind not in FOREIGN_FORMATS and kind == Image.registered_extensions().get(f".{suffix}")
    return named or kind in SURE_BY_CONTENT
