"""Photos on disk, among all that file servers, phones and desktops leave beside them."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from veilface.faces import formats
from veilface.files import read_at_most

# A file with one of these is reported if it is damaged. Any other is a picture only if it starts like one.
_SUFFIXES = re.compile(
    r"\.(avif|bmp|gif|hei[cf]|hif|j(2[ck]|fif|p[2x]|pe|pe?g|x[lr])|mpo|png|p[bgnp]m|tiff?|webp"
    r"|arw|cr[23]|dcm|dng|nef|orf|pcx|psd|raf|rw2|tga|icloud)",
    re.IGNORECASE,
)
# Thumbnails and indexes.
_METADATA = re.compile(
    r"\._.*|\.DS_Store|\.AppleDouble|\.(@__thumb|thumbnails)|__MACOSX|@eaDir|System Volume Information"
)
# File servers and Windows start their bins' and snapshots' names with a sign, and Unix hides with a dot.
_SET_ASIDE = re.compile(
    r"\..*|[#@$~][a-z].*|_?(recycle[dr]?([ ._]?bin)?|trash( ?(box|can)|es)?|(recently )?deleted([ _-].*)?)"
    r"|network trash folder|snapshots?|thumb(nail)?s|papierkorb|corbeille|papelera.*|cestino|lixeira|prullenbak"
    r"|корзина|回收站|ごみ箱|휴지통"
    r"|lost\+found|found\.[0-9]{3}",
    re.IGNORECASE,
)


def read(path: Path) -> bytes:
    return read_at_most(path, formats.MAX_BYTES, "an image")


def is_photo(path: Path) -> bool:
    """So is a file that cannot be opened, so that it is reported."""
    if path.exists() and not path.is_file():
        return False
    if _SUFFIXES.fullmatch(path.suffix):
        return True
    try:
        with path.open("rb") as file:
            return formats.is_picture(file.read(formats.START_BYTES))
    except OSError:
        return True


def is_metadata(path: Path) -> bool:
    return bool(_METADATA.fullmatch(path.name))


def is_stray(path: Path) -> bool:
    """Of files, only the hidden: a photo may well be named for a badge, as #A12.jpg."""
    is_set_aside = _SET_ASIDE.fullmatch(path.name) and (path.name.startswith(".") or path.is_dir())
    return bool(is_set_aside) or is_metadata(path)


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_stray(path) and is_photo(path))


def under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Files at any depth, and stray folders, which are not entered. Links are followed, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir()):
            yield from under(path, above | {real}) if path.is_dir() and not is_stray(path) else [path]


def people_in(root: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for folder in sorted(root.iterdir()):
        if not is_stray(folder) and folder.is_dir() and (photos := photos_in(folder)):
            # macOS spells accents apart, and the same person must have the same id from any machine.
            people.setdefault(unicodedata.normalize("NFC", folder.name), []).extend(photos)
    return people
