"""Moving photos and records off retiring keys. What is left to do is in the data, so a crash loses nothing."""

import logging
from collections.abc import Iterator
from typing import Literal

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.sealing import contexts
from veilface.sealing.client import Sealer
from veilface_auth import keyring
from veilface_auth.model.rows import Person
from veilface_auth.people import details, roster
from veilface_auth.records import Records
from veilface_auth.storage import leases
from veilface_auth.storage.leases import Lease
from veilface_auth.storage.reading import has_any, read_all
from veilface_auth.storage.tables import api_keys, doors, links, people, photos, sealed_photos
from veilface_auth.workflows.parts import Parts

log = logging.getLogger(__name__)

_BATCH = 500
_FIRST_ID = "00000000-0000-0000-0000-000000000000"


class Resealer:
    def __init__(self, parts: Parts, sealer: Sealer) -> None:
        self._parts = parts
        self._sealer = sealer
        # Tried once by this process. Their key stays `retiring` until they are removed.
        self._unopenable: set[str] = set()

    def reseal(self, kind: Literal["photos", "records"]) -> None:
        with self._parts.database.read() as connection:
            retiring = keyring.ids(connection, kind, "retiring")
        if retiring:
            with leases.taken(self._parts.database, f"reseal {kind}") as lease:
                if lease:
                    (self._move_photos if kind == "photos" else self._move_records)(retiring, lease)

    def _move_photos(self, retiring: list[str], lease: Lease) -> None:
        for person_id, photo_id, envelope in self._photos_under(retiring):
            try:
                fresh = self._sealer.reseal(envelope, contexts.kept_photo(person_id, photo_id))
            except Problem as problem:
                if problem.code != "invalid_image":
                    raise
                log.error("photo %s of person %s cannot be opened, so its key cannot retire", photo_id, person_id)
                self._unopenable.add(photo_id)
                continue
            with self._parts.database.write() as connection:
                if not lease.extend(connection):
                    return
                # Unless a merge has meanwhile sealed it for another id.
                this = sealed_photos.update().filter_by(photo_id=photo_id).where(sealed_photos.c.key_id.in_(retiring))
                connection.execute(this.values(key_id=keyring.hold_photo_key(connection, fresh), envelope=fresh))
        with self._parts.acting() as act:
            keyring.retire(act, [key for key in retiring if not has_any(act.connection, sealed_photos.c.key_id == key)])

    def _photos_under(self, key_ids: list[str]) -> Iterator[tuple[str, str, bytes]]:
        query = select(photos.c.person_id, photos.c.id, sealed_photos.c.envelope).join(sealed_photos)
        while True:
            with self._parts.database.read() as connection:
                left = query.where(sealed_photos.c.key_id.in_(key_ids), photos.c.id.not_in(self._unopenable))
                row = connection.execute(left.limit(1)).first()
            if row is None:
                return
            yield row.person_id, row.id, row.envelope

    def _move_records(self, retiring: list[str], lease: Lease) -> None:
        after: str | None = _FIRST_ID
        while after:
            with self._parts.database.write() as connection:
                if not lease.extend(connection):
                    return
                after = _move_people(connection, self._parts.records, after)
        with self._parts.acting() as act:
            for table, name, context in ((api_keys, "id", "key"), (links, "engine_id", "link"), (doors, "id", "door")):
                found = select(table.c[name], table.c.sealed).where(table.c.sealed.is_not(None))
                for owner, sealed in act.connection.execute(found.order_by(table.c[name]).with_for_update()).all():
                    fresh = act.seal(act.records.open(sealed, f"{context} {owner}"), f"{context} {owner}")
                    act.connection.execute(table.update().where(table.c[name] == owner).values(sealed=fresh))
            keyring.retire(act, retiring)


def _move_people(connection: Connection, records: Records, after: str) -> str | None:
    batch = select(people).where(people.c.id > after).order_by(people.c.id).limit(_BATCH)
    found = read_all(connection, Person, batch.with_for_update(key_share=True))
    header = records.writing_key(connection).header
    stale = [person for person in found if not (person.sealed or b"").startswith(header)]
    roster.rewrite(connection, records, {person.id: details.read(records, person) for person in stale})
    return found[-1].id if len(found) == _BATCH else None
