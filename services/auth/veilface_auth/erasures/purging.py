"""The last step to `purged`: out of memory and out of SQLite's log, and in keyvault's ledger."""

from sqlalchemy import exists, select

from veilface.runtime.ids import now
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import erasures, ledger_outbox

_BATCH = 5000


def finish(database: Database, snapshots: Snapshots, only: str | None = None) -> None:
    unledgered = exists().where(ledger_outbox.c.id == erasures.c.id)
    ready = select(erasures.c.id).where(erasures.c.purged_at.is_(None), erasures.c.cleared_at.is_not(None), ~unledgered)
    with database.read() as connection:
        erasure_ids = connection.scalars(ready.where(erasures.c.id == only) if only else ready.limit(_BATCH)).all()
    if not erasure_ids:
        return
    snapshots.refresh()
    if database.empty_log():
        with database.write() as connection:
            these = erasures.update().where(erasures.c.id.in_(erasure_ids), erasures.c.purged_at.is_(None))
            connection.execute(these.values(purged_at=now()))
