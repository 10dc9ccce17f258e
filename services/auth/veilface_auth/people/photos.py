"""Photos' records, and the sealed photos themselves, which auth cannot open."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import Connection, exists, select

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.model.rows import Photo
from veilface_auth.storage.reading import read_all
from veilface_auth.storage.tables import photos, sealed_photos
from veilface_auth.storage.writing import insert_many

_STORED = exists().where(sealed_photos.c.photo_id == photos.c.id).label("stored")


def of_people(connection: Connection, person_ids: Iterable[str]) -> list[Photo]:
    query = select(photos, _STORED).where(photos.c.person_id.in_(person_ids))
    return read_all(connection, Photo, query.order_by(photos.c.id))


def ids(connection: Connection, person_id: str) -> list[str]:
    return [photo.id for photo in of_people(connection, [person_id])]


def kept(connection: Connection, person_id: str) -> list[str]:
    return [photo.id for photo in of_people(connection, [person_id]) if photo.stored]


def add(connection: Connection, owners: Mapping[str, str], only_for: list[str] | None = None) -> datetime:
    """`owners` has each photo's person."""
    common = {"created_at": (moment := now()), "only_for": only_for}
    insert_many(connection, photos, common, id=list(owners), person_id=list(owners.values()))
    return moment


def keep(connection: Connection, photo_id: str, key_id: str, envelope: bytes) -> None:
    connection.execute(sealed_photos.insert().values(photo_id=photo_id, key_id=key_id, envelope=envelope))


def reseal(connection: Connection, photo_id: str, key_id: str, envelope: bytes) -> None:
    connection.execute(sealed_photos.update().filter_by(photo_id=photo_id).values(key_id=key_id, envelope=envelope))


def hand_over(connection: Connection, photo_id: str, person_id: str, only_for: list[str] | None) -> None:
    """If it is kept, it must be resealed for its new person."""
    connection.execute(photos.update().filter_by(id=photo_id).values(person_id=person_id, only_for=only_for))


def sealed(connection: Connection, photo_id: str) -> bytes:
    query = select(sealed_photos.c.envelope).where(sealed_photos.c.photo_id == photo_id)
    if (envelope := connection.scalar(query)) is None:
        raise Problem("not_found", "That photo was not kept: it came as an embedding, or with `keep_photo: false`.")
    return bytes(envelope)


def remove(connection: Connection, photo_ids: Iterable[str]) -> None:
    connection.execute(photos.delete().where(photos.c.id.in_(photo_ids)))
