"""A folder of `Name/photo.jpg`. Each folder's name becomes a person's name and external id."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from veilface.api import MAX_PHOTOS
from veilface.client import ApiError, Client
from veilface.errors import Explained
from veilface.importing import ELSEWHERE, ITEM_CODES, Outcome

_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_AT_ONCE = 3


def photos_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in _SUFFIXES and not p.name.startswith("."))


def people_in(root: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and not folder.name.startswith(".") and (photos := photos_in(folder)):
            # macOS spells accents apart, and the same person must have the same id from any machine.
            people.setdefault(unicodedata.normalize("NFC", folder.name), []).extend(photos)
    return people


def import_folder(
    client: Client, engine: str, root: Path, *, keep_photos: bool = True
) -> tuple[int, Iterator[Outcome]]:
    """How many photos there are, and their outcomes as they come."""
    people, loose = people_in(root), photos_in(root)
    if not people:
        raise Explained(f"{root} has no folders of photos. Lay it out as Name/photo.jpg.")

    def outcomes() -> Iterator[Outcome]:
        for photo in loose:
            yield Outcome(str(photo), "failed", "invalid_request", "It is not in a folder named for its person.")
        yield from _import_people(client, engine, people, keep_photos)

    return len(loose) + sum(map(len, people.values())), outcomes()


def _import_people(client: Client, engine: str, people: Mapping[str, Sequence[Path]], keep: bool) -> Iterator[Outcome]:
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for outcomes in pool.map(lambda name: list(_import_person(client, engine, name, people[name], keep)), people):
            yield from outcomes
    finally:
        pool.shutdown(cancel_futures=True)


def _import_person(client: Client, engine: str, name: str, photos: Sequence[Path], keep: bool) -> Iterator[Outcome]:
    person_id, count = None, 0
    for photo in photos:
        try:
            if count == MAX_PHOTOS:
                yield Outcome(str(photo), "skipped", detail=f"The person has {MAX_PHOTOS} photos already.")
            elif person_id is not None:
                client.add_photo(person_id, photo.read_bytes(), keep_photo=keep)
                count += 1
                yield Outcome(str(photo), "added")
            elif known := next(client.people(external_id=name), None):
                if engine not in known.engines:
                    raise ApiError("conflict", ELSEWHERE)
                yield Outcome(str(photo), "skipped", detail="The person is already registered.")
            else:
                new = client.enroll(photo.read_bytes(), engines=[engine], name=name, external_id=name, keep_photo=keep)
                person_id, count = new.id, 1
                yield Outcome(str(photo), "enrolled")
        except ApiError as error:
            if error.code not in ITEM_CODES:
                raise
            yield Outcome(str(photo), "failed", error.code, error.detail)
        except OSError as error:
            yield Outcome(str(photo), "failed", "invalid_image", f"It cannot be read: {error.strerror}.")
        except UnicodeError:
            yield Outcome(str(photo), "failed", "invalid_request", "The folder's name is not UTF-8. Rename it.")
