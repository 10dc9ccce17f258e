"""A folder of `Name/photo.jpg`. Each folder's name becomes a person's name and external id."""

from collections import Counter
from pathlib import Path

from veilface.errors import Explained
from veilface_tools import photo_files
from veilface_tools.importing import Outcome
from veilface_tools.importing.people import Listed

_LOOSE = "It is not in a folder named for its person."
_SET_ASIDE = "It is hidden, or named as a bin or a snapshot is. If it is a person's, rename it."
# Team/Name/photo.jpg and Name/Year/photo.jpg look alike, and a guess would enrol a year, or a team as one person.
_NESTED = "deeper than Name/photo.jpg. If this folder is a person's, import the one above it. If not, move them up."
_NO_PHOTO = "It holds no picture, so no one was enrolled from it."


def read_folder(root: Path) -> tuple[list[Listed], list[Outcome]]:
    """The people, and what becomes of everything else that could be someone's picture."""
    found = photo_files.people_in(root)
    listed = {photo for photos in found.values() for photo in photos}
    others, nested, accounted = [], Counter[Path](), {photo.parent.name for photo in listed}
    for path in photo_files.under(root):
        if path in listed or photo_files.is_metadata(path) or not (path.is_dir() or photo_files.is_photo(path)):
            continue
        accounted.add(path.relative_to(root).parts[0])
        if photo_files.is_stray(path):
            others.append(Outcome(str(path), "skipped", "set_aside", _SET_ASIDE))
        elif path.parent == root:
            others.append(Outcome(str(path), "failed", "invalid_request", _LOOSE))
        else:
            nested[path.parent] += 1
    if not (found or nested):
        raise Explained(f"{root} has no folders of photos. Lay it out as Name/photo.jpg, or list them in a CSV.")
    for folder, count in nested.items():
        detail = f"It holds {count:,} picture{'s' * (count > 1)} {_NESTED}"
        others.append(Outcome(str(folder), "failed", "invalid_request", detail))
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and not (folder.name in accounted or photo_files.is_stray(folder)):
            others.append(Outcome(str(folder), "skipped", "no_photo", _NO_PHOTO))
    return [Listed(name, name, [(str(p), p) for p in photos]) for name, photos in found.items()], others
