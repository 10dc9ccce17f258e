"""Telling keyvault where the audit log ends and who was erased, before the caller is answered if it can be reached."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import bindparam, select

from veilface.api.audit import GENESIS, Break, Mark, Witnessed
from veilface.errors import Problem
from veilface_auth.audit import chain
from veilface_auth.keyvault import BRIEF_SECONDS, Keyvault
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import audit, ledger_outbox
from veilface_rpc.v1 import keyvault_pb2 as pb

_BATCH = 1000
_TRIES = 3
_WAITING = select(ledger_outbox).order_by(ledger_outbox.c.id).limit(_BATCH)
_HASH_AT = select(audit.c.hash).where(audit.c.sequence == bindparam("sequence"))


class Witness:
    def __init__(self, database: Database, keyvault: Keyvault) -> None:
        self._database = database
        self._keyvault = keyvault
        self._lock = threading.Lock()
        self._known: Mark | None = None
        self._has_told = False
        # Tellings are numbered as they begin. The second is the last one that got everything through.
        self._begun = self._done = 0
        # A write that others have followed tells of them all, and not only of itself.
        self._latest: tuple[Mark, Mark] | None = None

    def seen(self) -> Witnessed:
        reply = self._keyvault.witness(pb.WitnessRequest())
        breaks = [Break(sequence=b.mark.sequence, hash=b.mark.hash, by_restore=b.by_restore) for b in reply.breaks]
        return Witnessed(
            sequence=reply.head.sequence,
            hash=reply.head.hash,
            breaks=breaks,
            pruned=reply.pruned,
            pruned_damage=reply.pruned_damage,
        )

    def allow_pruning(self, through: int, *, is_sound: bool) -> None:
        self._keyvault.witness(pb.WitnessRequest(will_prune=through, prunes_damage=not is_sound))

    def tell_if_possible(self, only: tuple[Mark, Mark] | None = None) -> None:
        """An erasure must hold with keyvault down. A background chore catches up.

        `only` is the log's end before and after a write that added nothing to the ledger. Callers that wait together
        share one telling, since one that began after their commit has seen it.
        """
        too_early, self._latest = self._begun, only
        if self._lock.acquire(timeout=BRIEF_SECONDS):
            try:
                with suppress(Problem):
                    if self._done <= too_early and not (only and only is self._latest and self._extend(*only)):
                        self._tell()
            finally:
                self._lock.release()

    def tell(self) -> None:
        with self._lock:
            self._tell()

    def _extend(self, before: Mark, after: Mark) -> bool:
        """With no look at the database, if the write carried on from just where keyvault is."""
        return self._has_told and before.sequence > 0 and before == self._known and self._send(before, after)

    def _send(self, previous: Mark, head: Mark, pruned: int = 0, lines: Sequence[str] = ()) -> bool:
        request = pb.WitnessRequest(
            previous=pb.Mark(sequence=previous.sequence, hash=previous.hash),
            head=pb.Mark(sequence=head.sequence, hash=head.hash),
            pruned=pruned,
            entries_json=lines,
        )
        now_at = self._keyvault.witness(request).head
        self._known = Mark(sequence=now_at.sequence, hash=now_at.hash)
        return self._known == head

    def _tell(self) -> None:
        self._begun += 1
        for _ in range(_TRIES):  # Another replica may have moved the witness on.
            known = self._known = self._known or self.seen()
            with self._database.read() as connection:
                end = chain.head(connection)
                entries = connection.execute(_WAITING).all()
                if not entries and (end.sequence, end.hash) == (known.sequence, known.hash):
                    self._done = self._begun
                    return
                found = connection.scalar(_HASH_AT, {"sequence": known.sequence})
                # Keyvault heeds it only after a restore, which stops auth, or when it has seen nothing.
                pruned = 0 if self._has_told and known.sequence else chain.pruned_through(connection)
            previous = Mark(sequence=known.sequence, hash=str(found) if known.sequence else GENESIS)
            head = Mark(sequence=max(end.sequence, 0), hash=end.hash)
            is_there = self._send(previous, head, pruned, [row.entry for row in entries])
            if entries:
                with self._database.write() as connection:
                    connection.execute(ledger_outbox.delete().where(ledger_outbox.c.id.in_([e.id for e in entries])))
            if is_there:
                self._has_told = True
                if len(entries) < _BATCH:
                    self._done = self._begun
                return
