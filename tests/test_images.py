"""Each kind of image must come out as a viewer shows it."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import cli, fit_arguments, predictions
from s3dalc import InputError
from s3dalc.data.images import UnreadableError, load_pixels, open_image
from s3dalc.data.reading import read_domain
from s3dalc.data.scan import scan

GREY = np.linspace(0, 255, 256).reshape(16, 16).astype(np.uint8)
COLOUR = np.dstack([GREY, GREY.T, 255 - GREY])


def seen(tmp_path, image, name="x.png", **options):
    image.save(tmp_path / name, **options)
    open_image(name, (tmp_path / name).read_bytes())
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
    with pytest.raises(UnreadableError):
        open_image(name, content[: len(content) * 3 // 4])


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.webp", "x.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_pillows(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = seen(tmp_path, Image.fromarray(COLOUR), name, exif=exif)
    assert (pixels == np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))).all()


def exif_with(tag, kind, value):
    """Turned by a quarter, with one more tag of any type."""
    entries = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(
        "<HHI4s", tag, kind, len(value), value
    )
    return (
        b"Exif\0\0II*\0"
        + struct.pack("<IH", 8, 3)
        + entries
        + struct.pack("<HHIHHI", 0x0128, 3, 1, 2, 0, 0)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.webp"])
@pytest.mark.parametrize("tag", [0x011A, 0x8769, 0x8825])
@pytest.mark.parametrize(
    ("kind", "value"),
    [(2, b"72\0\0"), (2, b"7\0\0\0"), (2, bytes(4)), (7, b"abcd"), (1, bytes(4)), (1, b"7")],
)
def test_a_tag_of_the_wrong_type_costs_neither_picture_nor_rotation(
    tmp_path, name, tag, kind, value
):
    stored = Image.fromarray(COLOUR).transpose(Image.Transpose.ROTATE_90)
    pixels = seen(tmp_path, stored, name, exif=exif_with(tag, kind, value), quality=100)
    assert abs(pixels - COLOUR).mean() < 8


def png_chunk(kind, data, checksum=None):
    checksum = zlib.crc32(kind + data) if checksum is None else checksum
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)


@pytest.mark.parametrize(
    ("name", "at", "metadata"),
    [
        ("x.png", 33, png_chunk(b"zTXt", b"history\0\0" + zlib.compress(bytes(2**21)))),
        ("x.png", 33, png_chunk(b"iCCP", b"sRGB\0\0", checksum=0)),
        ("x.png", 33, png_chunk(b"pHYs", b"\0")),
        ("x.jpg", 2, b"\xff\xe2\x00\x0eICC_PROFILE\0"),
        ("x.jpg", 2, b"\xff\xed\x00\x16Photoshop 3.0\x008BIM\x03\xed"),
    ],
    ids=["huge text", "wrong checksum", "short chunk", "empty profile", "cut resource"],
)
def test_broken_metadata_costs_no_picture(tmp_path, name, at, metadata):
    expected, content = (
        seen(tmp_path, Image.fromarray(COLOUR), name),
        (tmp_path / name).read_bytes(),
    )
    (tmp_path / name).write_bytes(content[:at] + metadata + content[at:])
    assert (load_pixels(tmp_path / name, 16) == expected).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["x.jpg", "progressive.jpg", "x.png", "x.tif", "x.webp", "x.gif"])
def test_the_scan_passes_just_what_can_be_encoded(tmp_path, name):
    draws = np.random.default_rng(0)
    noise = Image.fromarray(draws.integers(256, size=(48, 48, 3), dtype=np.uint8))
    noise.save(tmp_path / name, progressive=name.startswith("p"))
    content, files = (tmp_path / name).read_bytes(), []
    for number in range(120):
        at, junk = draws.integers(30, len(content) - 8), b"\xff" + draws.bytes(3)
        files.append(tmp_path / f"{number}{name}")
        files[-1].write_bytes(content[:at] + junk + content[at + 4 :])
    problems, failed = scan(read_domain(files))[1], set()
    for file in files:
        try:
            load_pixels(file, 16)
        except UnreadableError:
            failed.add(str(file))
    assert failed == problems.keys()
    assert failed or name == "x.webp"


def test_a_jpeg_damaged_inside_stops_check_and_fit_or_is_skipped(tmp_path, domains, quick):
    file = domains / "t/red fox/damaged.jpg"
    Image.fromarray(COLOUR).resize((64, 64)).save(file)
    file.write_bytes(file.read_bytes()[:-40] + b"\xff\xc4" + b"\x7f" * 36 + b"\xff\xd9")
    assert "damaged.jpg" in cli("check", "--source", domains / "a", "--target", domains / "t")
    assert "damaged.jpg" in cli(*fit_arguments(domains, tmp_path / "run", quick))
    assert cli(*fit_arguments(domains, tmp_path / "run", quick | {"skip_unreadable": True})) == ""
    assert len(predictions(tmp_path / "run")) == 24


def write_deep_png(file, values):
    """Pillow cannot write 16-bit colour."""
    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2 * (values.ndim == 3), 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks))


@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_fewer_bits_in_a_16_bit_file(tmp_path, picture, bits):
    write_deep_png(tmp_path / "x.png", (picture / 255 * (2**bits - 1)).round())
    if bits < 16:
        with pytest.raises(InputError, match=f"bit_depth={bits} "):
            scan(read_domain(tmp_path / "x.png"))
    else:
        assert (load_pixels(tmp_path / "x.png", 16, 12) == np.atleast_3d(picture)).all()
    assert (load_pixels(tmp_path / "x.png", 16, bits) == np.atleast_3d(picture)).all()


def test_a_12_bit_target_gets_the_labels_of_its_8_bit_copy(tmp_path, run, domains, quick):
    for file in domains.glob("t/*/*"):
        write_deep_png(file, (np.asarray(Image.open(file)) / 255 * 4095).round())
    arguments = fit_arguments(domains, tmp_path / "deep", quick)
    assert "bit_depth=12" in cli(*arguments)
    assert cli(*arguments, "--set", "bit_depth=12") == ""
    assert predictions(tmp_path / "deep") == predictions(run)
    predict = [domains / "t", "--out", tmp_path / "predictions.csv"]
    assert "bit_depth=12" in cli("predict", run, *predict)
    for model, told in ((tmp_path / "deep", []), (run, ["--set", "bit_depth=12"])):
        assert cli("predict", model, *predict, *told) == ""
        assert predictions(tmp_path) == predictions(run)


def test_12_bit_files_among_16_bit_ones(tmp_path, run, domains, quick):
    for file in domains.glob("t/*/*"):
        white = 4095 if file.stem == "red3" else 65535
        write_deep_png(file, (np.asarray(Image.open(file)) / 255 * white).round())
    arguments = fit_arguments(domains, tmp_path / "deep", quick)
    assert "red3.png. Set bit_depth=12" in cli(*arguments)
    assert cli(*arguments, "--set", "bit_depth=12") == ""
    assert predictions(tmp_path / "deep") == predictions(run)


def test_whatever_pillow_reads_is_read_and_the_rest_is_counted(tmp_path, capsys):
    folder, image = tmp_path / "images", Image.fromarray(COLOUR)
    folder.mkdir()
    readable = {
        "a.jp2": None,
        "b.tga": None,
        "c.pcx": None,
        "d.qoi": None,
        "e": "JPEG",
        "f.1": "PNG",
    }
    for name, kind in (readable | {"g.eps": None, "h.png.bak": "PNG", "i.nef": "TIFF"}).items():
        image.save(folder / name, kind)
    for name in ("j.dcm", "k.dcm", "README", "labels.json"):
        (folder / name).write_bytes(b"not for Pillow")
    assert [Path(path).name for path in scan(read_domain(folder))[0].paths] == list(readable)
    assert cli("check", "--target", folder) == ""
    assert "5 file(s) of images in no readable format: 2 .dcm, 1 .eps" in capsys.readouterr().out
