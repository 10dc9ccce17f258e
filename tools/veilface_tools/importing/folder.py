"""A folder of `Name/photo.jpg`. Each folder's name becomes a person's name and external id."""

import unicodedata
from pathlib import Path

from veilface.errors import Explained
from veilface_tools.importing import Outcome
from veilface_tools.importing.people import Listed

_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
# Left by macOS's archiver, Synology's indexer and Windows.
_STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def is_stray(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _STRAY_FOLDERS


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_photo(path) and not is_stray(path))


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """At any depth. Symbolic links are followed, but not in a circle."""
    if (real := folder.resolve()) in above:
        return []
    paths = sorted(path for path in folder.iterdir() if not is_stray(path))
    return [file for path in paths for file in (files_under(path, above | {real}) if path.is_dir() else [path])]


def people_in(root: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for folder in sorted(root.iterdir()):
        if not is_stray(folder) and folder.is_dir() and (photos := photos_in(folder)):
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
