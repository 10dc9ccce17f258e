"""What cameras, scanners and documents produce is read, or is named."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from tests.support.photos import ADMIRAL, encoded, opened
from veilface.errors import Problem
from veilface.faces.decoding import decode, is_slow

PORTRAIT = opened(ADMIRAL).resize((128, 150))
GREY = np.asarray(PORTRAIT.convert("L"))


def tiff(*pages):
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO(), True) as writer:
        for image, tags in pages:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
        return file.getvalue()


def refusal(data):
    with pytest.raises(Problem) as caught:
        decode(data)
    return caught.value.code, caught.value.detail


def deep(bits, kind):
    return encoded(Image.fromarray(GREY.astype(np.uint16) << (bits - 8)), kind)


IN_COLOUR = {
    "JPEG 2000": encoded(PORTRAIT, "JPEG2000"),
    "a bare JPEG 2000 codestream": encoded(PORTRAIT, "JPEG2000", no_jp2=True),
    "PPM": encoded(PORTRAIT, "PPM"),
    "BigTIFF": encoded(PORTRAIT, "TIFF", big_tiff=True),
    "Lab": encoded(PORTRAIT.convert("LAB"), "TIFF"),
    "a marked thumbnail first": tiff((PORTRAIT.resize((100, 117)), {254: 1}), (PORTRAIT, {})),
    "an unmarked thumbnail first": tiff((PORTRAIT.reduce(4), {}), (PORTRAIT, {})),
    "a scan with a larger second page": tiff((PORTRAIT, {}), (Image.new("RGB", (160, 200)), {})),
}
IN_GREY = {
    **{
        f"{bits} bits of 16 in {kind}": deep(bits, kind) for bits in (10, 12, 14, 16) for kind in ("TIFF", "PNG", "PPM")
    },
    "a PGM that says 12 bits": b"P5 128 150 4095\n" + (GREY.astype(np.uint16) << 4).astype(">u2").tobytes(),
    "a stuck pixel": encoded(
        Image.fromarray(np.where(np.arange(GREY.size).reshape(GREY.shape), GREY * np.uint16(16), 65535)), "TIFF"
    ),
    "fractions": encoded(Image.fromarray(GREY / np.float32(255)), "TIFF"),
    "16-bit JPEG 2000": deep(16, "JPEG2000"),
}


@pytest.mark.parametrize("kind", IN_COLOUR | IN_GREY)
def test_the_picture_is_read_as_it_is_shown(kind):
    expected = PORTRAIT if kind in IN_COLOUR else Image.fromarray(GREY).convert("RGB")
    assert np.abs(np.asarray(decode((IN_COLOUR | IN_GREY)[kind]).image, int) - expected).mean() < 2


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(options):
    whole = encoded(PORTRAIT.resize((32, 40)), **options)
    expected = decode(whole).image
    for unmarked in (whole[:-1], whole[:-2], whole[:-2] + bytes(500)):
        assert decode(unmarked).image == expected
    # The last bytes may hold nothing that changes a pixel.
    for length in range(1, len(whole) - 4):
        assert refusal(whole[:length])[0] == "invalid_image", length
    for length in range(len(whole) * 3 // 4, len(whole) - 8, 7):
        assert refusal(whole[:length].ljust(len(whole), b"\0"))[0] == "invalid_image", length


def test_a_jpeg_that_was_cut_and_then_given_an_end_is_refused_and_a_grey_one_is_not():
    assert refusal(ADMIRAL[: len(ADMIRAL) * 7 // 10] + b"\xff\xd9")[0] == "invalid_image"
    for options in ({}, {"progressive": True}):
        grey = encoded(Image.new("RGB", (40, 40), (128, 128, 128)), **options)
        assert decode(grey).image.size == decode(grey + b"a trailer").image.size == (40, 40)


def test_a_portrait_before_a_scanned_form_is_no_thumbnail():
    assert decode(tiff((PORTRAIT.resize((250, 250)), {}), (Image.new("1", (900, 900)), {}))).image.size == (250, 250)


@pytest.mark.parametrize("kind", ["JPEG 2000", "a bare JPEG 2000 codestream", "PPM", "a marked thumbnail first"])
def test_a_file_that_has_lost_pixels_is_refused(kind):
    for share in (0.5, 0.7, 0.95):
        assert refusal(IN_COLOUR[kind][: int(len(IN_COLOUR[kind]) * share)])[0] == "invalid_image"


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"\xff\x0a", "JPEG XL"),
        (b"\0\0\0\x0cJXL \r\n", "JPEG XL"),
        (b"8BPS", "Photoshop"),
        (bytes(128) + b"DICM", "DICOM"),
        (b"II*\0\x10\0\0\0CR", "raw"),
        (b"\0\0\0\x18ftypcrx ", "raw"),
        (tiff((PORTRAIT, {254: 1, 330: 8})), "raw"),
        (b"\0\0\0\x18ftypqt  ", "video"),
        (b"\x75\x82" + bytes(40) + b"FAC\x00010\0", "passport"),
        (b'<?xml version="1.0"?>\n<svg', "SVG"),
        (b"<!DOCTYPE html>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(start, name):
    code, detail = refusal(start + bytes(100))
    assert (code, name in detail) == ("unsupported_format", True)


def declaring(kind, width, height):
    """A header alone, so that only what reads no pixel can know that it is too large."""
    file = bytearray(encoded(Image.new("L", (8, 8)), kind, no_jp2=True))
    layout, offset = {"BMP": ("<ii", 18), "JPEG2000": (">II", 8)}[kind]
    struct.pack_into(layout, file, offset, width, height)
    return bytes(file)


def test_a_picture_past_a_limit_is_refused_from_its_header():
    for size in ((1, 110_000_000), (110_000_000, 1), (40_001, 2)):
        assert refusal(declaring("BMP", *size)) == ("too_large", "An image may be at most 40,000 pixels wide or high.")
    webp = bytearray(encoded(Image.new("RGB", (8, 8)), "WEBP", lossless=True))
    struct.pack_into("<I", webp, 21, (8400 - 1) | (6250 - 1) << 14)
    assert "52 megapixels" in refusal(bytes(webp))[1]
    assert "20 megapixels" in refusal(declaring("JPEG2000", 5000, 5000))[1]
    assert decode(encoded(Image.new("L", (40_000, 2)), "PNG")).image.width == 1000
    assert [is_slow(declaring(*each)) for each in (("BMP", 4000, 3000), ("BMP", 8000, 6000))] == [False, True]
