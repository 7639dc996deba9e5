"""Images that a program holds in memory: PIL images, the bytes of files, and uint8 arrays."""

from typing import Any

import numpy as np
from PIL import Image

from s3dalc.core.errors import InputError
from s3dalc.data.domain import Domain
from s3dalc.data.images import Content

BYTES = bytes | bytearray | memoryview
CHANNELS = (1, 3, 4)
SHAPES = "(height, width) or (height, width, channels), with 1, 3 or 4 channels in RGB order"


def read_images(given: Any) -> Domain | None:
    """One image or several. None if `given` is something else, such as paths or features."""
    if isinstance(given, BYTES | Image.Image):
        items: list[Any] = [given]
    elif isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1:
        if not all(map(_is_image, items := list(given))):
            return None
    elif getattr(given, "ndim", 0) > 2 or getattr(given, "dtype", None) == np.uint8:
        pixels = np.asarray(given)
        is_one = pixels.ndim < 3 or (pixels.ndim == 3 and pixels.shape[2] in CHANNELS)
        items = [pixels] if is_one else list(pixels)
    else:
        return None
    names = [f"image {number}" for number in range(len(items))]
    images = list(map(_content, items, names))
    return Domain("data", "data", names, [""] * len(names), images=images) if images else None


def _is_image(item: Any) -> bool:
    return isinstance(item, BYTES | Image.Image) or getattr(item, "ndim", 0) > 1


def _content(item: Any, name: str) -> Content:
    if isinstance(item, BYTES):
        return bytes(item)
    if isinstance(item, Image.Image):
        return item
    pixels = np.asarray(item)
    fits = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in CHANNELS)
    if pixels.dtype != np.uint8 or not fits or not pixels.size:
        raise InputError(
            f"{name} is {pixels.dtype} of shape {pixels.shape}. Give uint8 of shape {SHAPES}."
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
