"""A folder of `Name/photo.jpg`. Each folder's name becomes a person's name and external id."""

import unicodedata
from pathlib import Path

from veilface.errors import Explained
from veilface_tools.importing import Outcome
from veilface_tools.importing.people import Listed

_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
# Left by macOS's archiver, Synology's indexer and Windows.
_STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def photos_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in _SUFFIXES and not p.name.startswith("."))


def people_in(root: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for folder in sorted(root.iterdir()):
        stray = folder.name.startswith(".") or folder.name in _STRAY_FOLDERS
        if not stray and folder.is_dir() and (photos := photos_in(folder)):
            # macOS spells accents apart, and the same person must have the same id from any machine.
            people.setdefault(unicodedata.normalize("NFC", folder.name), []).extend(photos)
    return people


def read_folder(root: Path) -> tuple[list[Listed], list[Outcome]]:
    """The people, and a failure for each photo that is nobody's."""
    people = [Listed(name, name, [(str(p), p) for p in photos]) for name, photos in people_in(root).items()]
    if not people:
        raise Explained(f"{root} has no folders of photos. Lay it out as Name/photo.jpg, or list them in a CSV.")
    detail = "It is not in a folder named for its person."
    return people, [Outcome(str(photo), "failed", "invalid_request", detail) for photo in photos_in(root)]
