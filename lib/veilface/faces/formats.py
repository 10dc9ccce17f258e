"""What a file is, going by its first bytes, so that a refusal can name it and an import can tell a picture."""

import re

MAX_BYTES = 25 << 20
START_BYTES = 512
READ = "JPEG, PNG, HEIC, WebP, AVIF, BMP, TIFF, GIF, JPEG 2000, PGM or PPM"
RAW = "a camera's raw picture"

_READ = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp(avi[fs]|hei[cxms]|hev[cx]|m[is]f1)|BM....\0\0\0\0|II[*+]\0|MM\0[*+]"
    rb"|GIF8[79]a|....jP  |\xff\x4f\xff\x51|P[1-6f]\s+[#0-9]",
    re.DOTALL,
)
_OTHER_PICTURES = {
    rb"II\*\0....CR|IIR[OS]|IIU\0|FUJIFILMCCD|....ftypcrx ": RAW,
    rb"\xff\x0a|....JXL ": "a JPEG XL picture",
    rb"II\xbc\x01": "a JPEG XR picture",
    rb"8BPS": "a Photoshop document",
    rb"gimp xcf": "a GIMP document",
    rb"v/1\x01": "an OpenEXR picture",
    rb"\x0a[\0\x02-\x05]\x01[\x01\x02\x04\x08]": "a PCX picture",
    rb"qoif": "a QOI picture",
    rb"\0\0\x01\0[\x01-\x20]\0": "a Windows icon",
    rb".{128}DICM": "a DICOM picture",
    rb"(<\?xml.*)?<svg": "an SVG drawing",
    rb".{0,200}FAC\x000[123]0\0": "a passport chip's whole record, with the picture still inside it",
}
_NO_PICTURES = {
    rb"%PDF": "a PDF document",
    rb"%!PS": "a PostScript document",
    rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ": "a video",
    rb"PK\x03\x04": "a zip archive or an office document",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml))": "a web page or XML",
}


def is_picture(start: bytes) -> bool:
    """Whether or not Veilface can read it."""
    return bool(_READ.match(start) or _name(start, _OTHER_PICTURES))


def unreadable(start: bytes) -> str | None:
    """What it is, if it is something that people send and Veilface cannot read."""
    named = _name(start, _OTHER_PICTURES | _NO_PICTURES)
    return named if named == RAW or not _READ.match(start) else None


def _name(start: bytes, names: dict[bytes, str]) -> str | None:
    return next((name for pattern, name in names.items() if re.match(pattern, start, re.DOTALL)), None)
