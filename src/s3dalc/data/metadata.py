"""Cut an image file down to what its picture needs, for when Pillow chokes on the rest."""

PNG_NEEDS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
JPEG_START_OF_SCAN, JPEG_EXIF, JPEG_ADOBE = 0xDA, 0xE1, 0xEE
# Given a resolution here, Pillow does not look for one in the EXIF.
JFIF_WITH_DPI = b"\xff\xe0\x00\x10JFIF\0\x01\x01\x01\x00\x48\x00\x48\0\0"


def without_metadata(content: bytes) -> bytes:
    if content.startswith(b"\x89PNG"):
        return _bare_png(content)
    return _bare_jpeg(content) if content.startswith(b"\xff\xd8") else content


def _bare_png(content: bytes) -> bytes:
    kept, at = [content[:8]], 8
    while at < len(content):
        length, kind = int.from_bytes(content[at : at + 4]), content[at + 4 : at + 8]
        if not kind.isalpha():
            break
        if kind in PNG_NEEDS:
            kept.append(content[at : at + 12 + length])
        at += 12 + length
    return b"".join([*kept, content[at:]])


def _bare_jpeg(content: bytes) -> bytes:
    """Adobe's segment names the colour space, and EXIF the rotation."""
    kept, at = [], 2
    while content[at : at + 1] == b"\xff" and content[at + 1 : at + 2] != bytes(
        [JPEG_START_OF_SCAN]
    ):
        marker, end = content[at + 1 : at + 2], at + 2 + int.from_bytes(content[at + 2 : at + 4])
        if not b"\xe0" <= marker <= b"\xef" or marker[0] in (JPEG_EXIF, JPEG_ADOBE):
            kept.append(content[at:end])
        at = end
    has_adobe = any(segment[1] == JPEG_ADOBE for segment in kept if len(segment) > 1)
    return b"".join([content[:2], b"" if has_adobe else JFIF_WITH_DPI, *kept, content[at:]])
