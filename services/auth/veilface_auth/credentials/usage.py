"""When each credential was last used, to the minute. It is written later, so that no read waits for a write."""

from datetime import datetime, timedelta

from veilface.runtime.ids import now
from veilface_auth.model.rows import Credential
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import api_keys

_PRECISION = timedelta(minutes=1)


class Usage:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: dict[str, datetime] = {}

    def note(self, credential: Credential) -> None:
        if credential.last_used_at is None or now() - credential.last_used_at > _PRECISION:
            self._unwritten[credential.id] = now()

    def write(self) -> None:
        for key_id in list(self._unwritten):
            with self._database.write() as connection:
                used = api_keys.update().where(api_keys.c.id == key_id)
                connection.execute(used.values(last_used_at=self._unwritten.pop(key_id)))
