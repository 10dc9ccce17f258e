"""One portrait, in every form in which people send photos."""

import base64
import io
from functools import cache

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from tests.support.photos import ADMIRAL, encoded, opened

PORTRAIT = opened(ADMIRAL)
# What a camera would store, for each tag that then shows it upright.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def heic(image, **options):
    pillow_heif.from_pillow(image).save(output := io.BytesIO(), enc_params={"preset": "ultrafast"}, **options)
    return output.getvalue()


def tagged(orientation, kind="JPEG", image=PORTRAIT):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(STORED[orientation]) if orientation in STORED else image
    return heic(stored, exif=exif.tobytes()) if kind == "HEIC" else encoded(stored, kind, exif=exif.tobytes())


def grey16(order="<"):
    return Image.fromarray((np.asarray(PORTRAIT.convert("L"), "u2") * 257).astype(f"{order}u2"))


def colour16():
    return cv2.imencode(".png", np.asarray(PORTRAIT, "u2")[..., ::-1] * 257)[1].tobytes()


def cut_out():
    image, mask = PORTRAIT.copy(), Image.new("L", PORTRAIT.size)
    mask.paste(255, (100, 20, 420, 600))
    image.putalpha(mask)
    return image


FILES = {
    **{f"JPEG, orientation {tag}": lambda tag=tag: tagged(tag) for tag in range(1, 9)},
    **{kind: lambda kind=kind: encoded(PORTRAIT, kind) for kind in ("PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF")},
    **{f"{kind}, orientation 6": lambda kind=kind: tagged(6, kind) for kind in ("HEIC", "AVIF", "WEBP", "PNG", "TIFF")},
    "HEIC": lambda: heic(PORTRAIT),
    "10-bit HEIC": lambda: heic(grey16()),
    "damaged EXIF": lambda: encoded(PORTRAIT, exif=b"Exif\0\0junk"),
    "JPEG with a second picture": lambda: encoded(PORTRAIT, "MPO", save_all=True, append_images=[PORTRAIT.reduce(8)]),
    "progressive": lambda: encoded(PORTRAIT, progressive=True),
    "CMYK": lambda: encoded(PORTRAIT.convert("CMYK")),
    "grey": lambda: encoded(PORTRAIT.convert("L")),
    "grey with alpha": lambda: encoded(PORTRAIT.convert("LA"), "PNG"),
    "palette": lambda: encoded(PORTRAIT.quantize(), "PNG"),
    "palette with alpha": lambda: encoded(cut_out().quantize(), "PNG"),
    "alpha": lambda: encoded(cut_out(), "PNG"),
    "16-bit grey": lambda: encoded(grey16(), "PNG"),
    "16-bit big-endian TIFF": lambda: encoded(grey16(">"), "TIFF"),
    "16-bit colour": colour16,
}
FILES = {name: cache(make) for name, make in FILES.items()}

_TEXT = base64.b64encode(ADMIRAL + b"\0" * (1 - len(ADMIRAL) % 3 + 3)).decode()  # So that it ends in padding.
REQUESTS = {
    "wrong name and type": {"files": {"image": ("notes.pdf", ADMIRAL, "text/plain")}},
    "no name": {"files": {"image": (None, ADMIRAL)}},
    "raw, with no type": {"content": ADMIRAL},
    "raw, called JSON": {"content": ADMIRAL, "headers": {"Content-Type": "application/json"}},
    "raw, called a form": {"content": ADMIRAL, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
    "base64": {"json": {"image": _TEXT}},
    "data URI": {"json": {"image": f"data:image/png;base64,{_TEXT}"}},
    "wrapped": {"json": {"image": base64.encodebytes(ADMIRAL).decode().replace("\n", "\r\n")}},
    "unpadded": {"json": {"image": _TEXT.rstrip("=")}},
    "URL-safe": {"json": {"image": base64.urlsafe_b64encode(ADMIRAL).decode()}},
    "data URI in a form": {"files": {"image": (None, f"data:image/jpeg;base64,{_TEXT}")}},
    "base64 as the body": {"content": _TEXT},
}


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
