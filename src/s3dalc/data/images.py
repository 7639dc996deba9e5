"""Decode an image as a viewer shows it."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from s3dalc.errors import InputError

# HEIC is listed so that it is reported as unreadable, not silently left out.
SUFFIXES = ("jpg", "jpeg", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "ppm", "pgm",
            "avif", "heic", "heif")  # fmt: skip
MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 1_000_000_000
DRAFT_ABOVE_PIXELS = 2_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels and 1 GB"
DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_image_name(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in SUFFIXES


def load_pixels(path: str | Path, side: int) -> np.ndarray:
    """The whole image, resized to a square: uint8 [side, side, 3]."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > DRAFT_ABOVE_PIXELS:
                image.draft(None, (side * 3 // 2,) * 2)  # JPEG decodes far faster at 1/2 to 1/8
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_as_rgb(image).resize((side, side), Image.Resampling.BICUBIC))
    except DECODER_ERRORS as error:
        raise InputError(f"cannot decode {path} ({error}). Replace or remove it.") from None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        scaled = values * (255 / max(white, values.max()))
        image = Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white_sheet = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white_sheet, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def find_problem(content: bytes) -> str:
    """Why these bytes cannot be used as an image, or "" if they can."""
    if not content:
        return "empty file"
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                return TOO_LARGE
            # A JPEG that still has its end marker was not cut short: skip the slow decode.
            if not (image.format == "JPEG" and content.endswith(b"\xff\xd9")):
                image.draft(None, (1, 1))
                image.load()
    except Image.DecompressionBombError:
        return TOO_LARGE
    except UnidentifiedImageError:
        return "not an image in a readable format"
    except DECODER_ERRORS as error:
        return str(error)
    return ""
