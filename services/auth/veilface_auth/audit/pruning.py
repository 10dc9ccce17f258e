"""Removing the audit log's oldest entries, so that the rest still verifies and any other removal still shows.

Keyvault is told first how far the log may be pruned. A mark in the chain then gives the hash that the rest follows.
"""

import itertools
from datetime import datetime, timedelta

from sqlalchemy import Connection

from veilface.api.audit import PRUNED, Entry, Witnessed, verify
from veilface.runtime.ids import now
from veilface_auth.audit import chain
from veilface_auth.audit.witness import Witness
from veilface_auth.model.principal import VEILFACE
from veilface_auth.storage import leases
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import audit

_BATCH = 10_000
_MAX_PAUSE = timedelta(hours=1)


class Pruner:
    def __init__(self, database: Database, witness: Witness, days: float | None) -> None:
        self._database = database
        self._witness = witness
        self._days = days
        self._swept: datetime | None = None

    def sweep(self) -> None:
        """Not at every call, since each pruning adds an entry."""
        if self._days is None:
            return
        period = timedelta(days=self._days)
        if self._swept and abs(now() - self._swept) < min(period / 20, _MAX_PAUSE):
            return
        with leases.taken(self._database, "prune audit") as lease:
            cutoff = now() - period
            while lease and self._prune_some(cutoff, lease):
                pass
        self._swept = now()

    def _prune_some(self, cutoff: datetime, lease: leases.Lease) -> bool:
        self._witness.tell()
        witnessed = self._witness.seen()
        with self._database.read() as connection:
            # The entry that keyvault last saw stays, or the next that it is told of would seem to follow a cut.
            oldest = chain.oldest(connection, _BATCH, audit.c.sequence < witnessed.sequence)
            if not (old := list(itertools.takewhile(lambda entry: entry.at < chain.stamp(cutoff), oldest))):
                return False
            is_sound = _is_sound(connection, old, witnessed)
        last = old[-1]
        self._witness.allow_pruning(last.sequence, is_sound=is_sound)
        with self._database.write() as connection:
            if not lease.extend(connection):
                return False
            # What auth reads from the log outlives the entries that said it.
            state = {name: entry for name in chain.STATE if (entry := chain.latest(connection, name))}
            mark = Entry(sequence=0, at="", action=PRUNED, actor=VEILFACE.key_id, reference=PRUNED)
            mark.detail = {"through": last.sequence, "hash": last.hash, "until": last.at, "days": self._days}
            mark.detail |= {name: {"at": entry.at, "detail": entry.detail} for name, entry in state.items()}
            chain.append(connection, [mark])
            connection.execute(audit.delete().where(audit.c.sequence <= last.sequence))
        return True


def _is_sound(connection: Connection, old: list[Entry], witnessed: Witnessed) -> bool:
    """Pruning must not wipe out the traces of tampering."""
    return verify(old, Witnessed(pruned=witnessed.pruned), marks=filter(None, [chain.last_pruning(connection)])).intact
