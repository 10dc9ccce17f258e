"""Photos' records, and the sealed photos themselves, which auth cannot open."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.sealing.envelope import Envelope
from veilface_auth.keys.principal import Principal
from veilface_auth.people.service import find_person, photos_of
from veilface_auth.storage.tables import sealed_photos


@dataclass(frozen=True)
class Sample:
    """One enrolled face. Edge chooses the ids, because a sealed photo is bound to them."""

    person_id: str
    photo_id: str
    # The encrypted template for each engine.
    templates: dict[str, bytes] = field(repr=False)
    # Empty when no photo is kept.
    sealed_photo: bytes = field(default=b"", repr=False)


def keep(connection: Connection, sample: Sample) -> None:
    if sample.sealed_photo:
        key_id = Envelope.parse(sample.sealed_photo).header.key_id
        connection.execute(
            sealed_photos.insert(), {"photo_id": sample.photo_id, "key_id": key_id, "envelope": sample.sealed_photo}
        )


def read_sealed(connection: Connection, principal: Principal, person_id: str, photo_id: str) -> bytes:
    find_person(connection, principal, person_id)
    if photo_id not in photos_of(connection, person_id):
        raise Problem("not_found", "This person has no such photo. GET /v1/people/{id} lists their photos.")
    envelope: bytes | None = connection.scalar(
        select(sealed_photos.c.envelope).where(sealed_photos.c.photo_id == photo_id)
    )
    if envelope is None:
        raise Problem("not_found", "That photo was not kept: it came as an embedding, or with `keep_photo: false`.")
    return envelope
