"""The end of auth's audit log, kept where someone who can change the database cannot.

A hash chain shows a change in its middle, but not that its end was cut off, or that all of it was written again.
"""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from veilface.api.audit import Break, Witnessed
from veilface.errors import Explained, Problem
from veilface.files import write_private
from veilface.runtime.ledger import Ledger
from veilface_rpc.v1.keyvault_pb2 import Mark, WitnessRequest, WitnessResponse


class _File(BaseModel):
    version: Literal[1] = 1
    witnessed: Witnessed = Witnessed()


class Witness:
    def __init__(self, folder: Path) -> None:
        self._ledger = Ledger(folder)
        self._path = folder / "audit.json"
        self._lock = threading.Lock()
        self._ledger.append([])
        try:
            stored = _File.model_validate_json(self._path.read_bytes()) if self._path.exists() else _File()
        except ValidationError:
            raise Explained(f"{self._path} is damaged, or from a newer release. Restore it from a backup.") from None
        self._state = stored.witnessed

    def take(self, request: WitnessRequest) -> WitnessResponse:
        with self._lock:
            try:
                if request.entries_json:
                    self._ledger.append(request.entries_json)
                if request.HasField("previous") and request.previous.sequence == self._state.sequence:
                    self._advance(request.previous, request.head, request.pruned)
                if request.will_prune:
                    self._allow_pruning(request.will_prune, request.prunes_damage)
            except OSError as error:
                raise Problem("unavailable", f"The ledger cannot be written: {error.strerror}.") from None
            state = self._state
        return WitnessResponse(
            head=Mark(sequence=state.sequence, hash=state.hash),
            pruned=state.pruned,
            pruned_damage=state.pruned_damage,
            breaks=[
                WitnessResponse.Break(mark=Mark(sequence=b.sequence, hash=b.hash), by_restore=b.by_restore)
                for b in state.breaks
            ],
        )

    def ledger(self) -> Iterator[str]:
        try:
            yield from self._ledger.lines()
        except Explained as error:
            raise Problem("conflict", str(error)) from None

    def _advance(self, previous: Mark, head: Mark, pruned: int) -> None:
        """A break is kept for good, and the log is followed from there, so that later entries are still covered."""
        state, restored = self._state, self._ledger.restore_marker.exists()
        lost = Break(sequence=state.sequence, hash=state.hash, by_restore=restored)
        breaks = state.breaks if previous.hash == state.hash else [*state.breaks, lost]
        pruned = pruned if restored or not state.sequence else state.pruned
        self._keep(sequence=head.sequence, hash=head.hash, breaks=breaks, pruned=pruned)
        self._ledger.restore_marker.unlink(missing_ok=True)

    def _allow_pruning(self, through: int, is_damaged: bool) -> None:
        state = self._state
        if through >= state.sequence:
            raise Problem("conflict", "The entry that keyvault last saw cannot be pruned.")
        self._keep(pruned=max(through, state.pruned), pruned_damage=through if is_damaged else state.pruned_damage)

    def _keep(self, **changes: object) -> None:
        if (following := self._state.model_copy(update=changes)) != self._state:
            write_private(self._path, _File(witnessed=following).model_dump_json().encode())
            self._state = following
