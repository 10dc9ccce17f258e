"""Moving photos and records off retiring keys. What is left to do is in the data, so a crash loses nothing."""

import logging
from collections.abc import Iterator

from sqlalchemy import Connection, bindparam, select

from veilface.errors import Problem
from veilface.sealing import contexts
from veilface.sealing.client import Sealer
from veilface.sealing.envelope import Envelope
from veilface_auth.encryption import register
from veilface_auth.encryption.records import RecordKey, Records
from veilface_auth.people import details
from veilface_auth.storage import turns
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import api_keys, links, people, photos, sealed_photos

log = logging.getLogger(__name__)

_BATCH = 500
_FIRST_ID = "00000000-0000-0000-0000-000000000000"


class Resealer:
    def __init__(self, database: Database, records: Records, sealer: Sealer) -> None:
        self._database = database
        self._records = records
        self._sealer = sealer
        # Tried once by this process. Their key stays `retiring` until they are removed.
        self._unopenable: set[str] = set()

    def photos(self) -> None:
        with self._database.read() as connection:
            retiring = register.ids(connection, "photos", "retiring")
        if retiring:
            with turns.taken(self._database, "reseal photos") as turn:
                if turn:
                    self._move_photos(retiring, turn)

    def records(self) -> None:
        with self._database.read() as connection:
            retiring = register.ids(connection, "records", "retiring")
        if retiring:
            with turns.taken(self._database, "reseal records") as turn:
                if turn:
                    self._move_records(retiring, turn)

    def _move_photos(self, retiring: list[str], turn: turns.Turn) -> None:
        for person_id, photo_id, envelope in self._photos_under(retiring):
            try:
                fresh = self._sealer.reseal(envelope, contexts.kept_photo(person_id, photo_id))
            except Problem as problem:
                if problem.code != "invalid_image":
                    raise
                log.error("photo %s of person %s cannot be opened, so its key cannot retire", photo_id, person_id)
                self._unopenable.add(photo_id)
                continue
            with self._database.write() as connection:
                if not turn.extend(connection):
                    return
                register.hold_photo_key(connection, key_id := Envelope.parse(fresh).header.key_id)
                this = sealed_photos.update().where(sealed_photos.c.photo_id == photo_id)
                connection.execute(this.values(key_id=key_id, envelope=fresh))
        with self._database.write() as connection:
            used = select(sealed_photos.c.key_id).where(sealed_photos.c.key_id.in_(retiring)).distinct()
            register.retire(connection, sorted(set(retiring) - set(connection.scalars(used))))

    def _photos_under(self, key_ids: list[str]) -> Iterator[tuple[str, str, bytes]]:
        query = select(photos.c.person_id, photos.c.id, sealed_photos.c.envelope).join(sealed_photos)
        while True:
            with self._database.read() as connection:
                left = query.where(sealed_photos.c.key_id.in_(key_ids), photos.c.id.not_in(self._unopenable))
                row = connection.execute(left.limit(1)).first()
            if row is None:
                return
            yield row.person_id, row.id, row.envelope

    def _move_records(self, retiring: list[str], turn: turns.Turn) -> None:
        after: str | None = _FIRST_ID
        while after:
            with self._database.write() as connection:
                if not turn.extend(connection):
                    return
                after = self._move_people(connection, after)
        with self._database.write() as connection:
            for table, name, context in ((api_keys, "id", "key"), (links, "engine_id", "link")):
                found = select(table.c[name], table.c.sealed).where(table.c.sealed.is_not(None))
                found = found.order_by(table.c[name]).with_for_update()
                for owner, sealed in connection.execute(found).all():
                    about = f"{context} {owner}"
                    fresh = self._records.writing_key(connection).seal(self._records.open(sealed, about), about)
                    connection.execute(table.update().where(table.c[name] == owner).values(sealed=fresh))
            register.retire(connection, retiring)

    def _move_people(self, connection: Connection, after: str) -> str | None:
        batch = select(people).where(people.c.id > after).order_by(people.c.id).limit(_BATCH)
        rows = connection.execute(batch.with_for_update(key_share=True)).all()
        key: RecordKey = self._records.writing_key(connection)
        stale = [row for row in rows if not (row.sealed or b"").startswith(key.header)]
        records = self._records
        if changes := [details.columns(records, key, r.id, details.read(records, r)) | {"which": r.id} for r in stale]:
            connection.execute(people.update().where(people.c.id == bindparam("which")), changes)
        return rows[-1].id if len(rows) == _BATCH else None
