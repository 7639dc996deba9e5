"""Each kind of image must come out as a viewer shows it."""

import numpy as np
import pytest
from PIL import Image

from s3dalc.data.images import find_problem, load_pixels

GREY = np.linspace(0, 255, 256).reshape(16, 16).astype(np.uint8)
COLOUR = np.dstack([GREY, GREY.T, 255 - GREY])


def seen(tmp_path, image, name="x.png", **options):
    image.save(tmp_path / name, **options)
    assert find_problem((tmp_path / name).read_bytes()) == ""
    return load_pixels(tmp_path / name, 16).astype(int)


@pytest.mark.parametrize("name", ["x.png", "x.bmp", "x.tif", "x.webp"])
def test_lossless_formats(tmp_path, name):
    assert (seen(tmp_path, Image.fromarray(COLOUR), name, lossless=True) == COLOUR).all()


def test_grey_palette_and_cmyk(tmp_path):
    assert (seen(tmp_path, Image.fromarray(GREY)) == GREY[..., None]).all()
    assert abs(seen(tmp_path, Image.fromarray(COLOUR).quantize(256)) - COLOUR).max() <= 2
    cmyk = Image.fromarray(COLOUR).convert("CMYK")
    assert abs(seen(tmp_path, cmyk, "x.jpg", quality=100) - COLOUR).mean() < 2


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_sixteen_bits_are_scaled(tmp_path, name):
    image = Image.fromarray(GREY.astype(np.uint16) * 257)
    assert (seen(tmp_path, image, name) == GREY[..., None]).all()


def test_transparency_is_over_white(tmp_path):
    assert (seen(tmp_path, Image.new("RGBA", (16, 16), (9, 9, 9, 0))) == 255).all()
    assert (seen(tmp_path, Image.new("P", (16, 16)), transparency=0) == 255).all()
    assert (seen(tmp_path, Image.new("LA", (16, 16), (0, 128))) == 127).all()


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(COLOUR).transpose(Image.Transpose.ROTATE_90)
    assert (seen(tmp_path, stored, exif=exif) == COLOUR).all()


def test_a_large_jpeg_decodes_in_draft_to_the_same_picture(tmp_path):
    large = Image.fromarray(COLOUR).resize((2400, 1800), Image.Resampling.BILINEAR)
    assert abs(seen(tmp_path, large, "x.jpg", quality=95) - seen(tmp_path, large)).max() <= 4


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.webp", "x.bmp", "x.tif"])
def test_a_truncated_file_is_found(tmp_path, name):
    Image.fromarray(COLOUR).resize((64, 64)).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    assert find_problem(content[: len(content) * 3 // 4])
