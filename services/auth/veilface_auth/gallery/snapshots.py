"""The version of each gallery that searches use."""

import logging
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from veilface.errors import Problem
from veilface_auth.gallery import layout, state
from veilface_auth.gallery.blocks import Block, Damaged, Gone, Serials, list_blocks, read_serials
from veilface_auth.gallery.clusters import store
from veilface_auth.gallery.clusters.store import Clustering
from veilface_auth.gallery.matchers import Holding, Matchers
from veilface_auth.records import Records
from veilface_auth.storage.database import Database
from veilface_auth.storage.tables import engines

log = logging.getLogger(__name__)

_TRIES = 5


@dataclass(frozen=True, eq=False)
class HeldBlock:
    block: Block
    # A search answers in serials, which still mean the same template if the block is repacked meanwhile.
    serials: Serials
    # How many of them are in each cluster, and last, in none.
    census: NDArray[np.int64]
    # A bit for each live place whose consent has not lapsed.
    searchable: bytes


@dataclass(frozen=True)
class Snapshot:
    version: int
    next_serial: int
    blocks: list[HeldBlock]
    clustering: Clustering | None
    holding: Holding

    @property
    def serials(self) -> dict[str, Serials]:
        return {held.block.id: held.serials for held in self.blocks}


class Snapshots:
    def __init__(self, database: Database, records: Records, matchers: Matchers) -> None:
        self.warm = False
        # Why an engine could not be loaded, the last time that it was tried.
        self.faults: dict[str, str] = {}
        self._database = database
        self._records = records
        self._matchers = matchers
        self._held: dict[str, Snapshot] = {}
        self._loading: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def at_least(self, engine_id: str, version: int) -> Snapshot:
        if snapshot := self._current(engine_id, version):
            return snapshot
        with self._loading[engine_id]:
            for _ in range(_TRIES):
                if snapshot := self._current(engine_id, version):
                    return snapshot
                try:
                    self._held[engine_id] = self._load(engine_id)
                    self.faults.pop(engine_id, None)
                except Gone:  # An actor reads in a transaction of its own.
                    continue
                except Damaged as damage:
                    self.faults[engine_id] = damage.detail
                    raise
        raise Gone

    def held(self, engine_id: str) -> Snapshot | None:
        return self._held.get(engine_id)

    def latest(self, engine_id: str) -> Snapshot:
        with self._database.read() as connection:
            version = state.read(connection, engine_id).gallery_version
        return self.at_least(engine_id, version)

    def warm_up(self) -> None:
        """One engine's corrupt block must not keep the others from serving."""
        with self._database.read() as connection:
            engine_ids = connection.scalars(select(engines.c.id).where(engines.c.dimension > 0)).all()
        for engine_id in engine_ids:
            try:
                self.latest(engine_id)
            except Problem as problem:
                log.error("engine %s could not be loaded: %s", engine_id, problem.detail)
        self.warm = True

    def refresh(self) -> None:
        """Let go of every block that the database no longer has, whoever repacked it."""
        held = list(self._held)
        with self._database.read() as connection:
            versions = {
                row.id: row.gallery_version
                for row in connection.execute(select(engines.c.id, engines.c.gallery_version))
            }
            for engine_id in list(self.faults):
                if not state.look(connection, engine_id):
                    self.faults.pop(engine_id, None)
        for engine_id in held:
            with suppress(Problem):
                if engine_id in versions and self.at_least(engine_id, versions[engine_id]):
                    continue
            with self._loading[engine_id], self._database.read() as connection:
                self._held.pop(engine_id, None)
                self._matchers.hold(connection, engine_id, 0, [], [])

    def _current(self, engine_id: str, version: int) -> Snapshot | None:
        snapshot = self._held.get(engine_id)
        return snapshot if snapshot and snapshot.version >= version else None

    def _load(self, engine_id: str) -> Snapshot:
        before = self._held.get(engine_id)
        known = {held.block.id: held for held in before.blocks} if before else {}
        with self._database.read() as connection:
            engine = state.read(connection, engine_id)
            clustering = store.read(connection, self._records, engine, before.clustering if before else None)
            erased = layout.marks(engine.next_serial, layout.erased(connection, engine_id))
            dormant = layout.marks(engine.next_serial, layout.dormant(connection, engine_id))
            blocks = []
            for stored in list_blocks(connection, engine_id):
                held = known.get(stored.id)
                serials = held.serials if held else read_serials(connection, self._records, stored)
                if not (block := layout.without(stored, serials, erased)).live_count:
                    continue
                current = held and before and before.clustering is clustering
                census = held.census if held and current else _census(clustering, serials)
                blocks.append(HeldBlock(block, serials, census, layout.without(block, serials, dormant).live))
            main = [int(held.census.argmax()) if not held.census[-1] else -1 for held in blocks]
            holding = self._matchers.hold(
                connection, engine_id, engine.dimension, [held.block for held in blocks], main
            )
        return Snapshot(engine.gallery_version, engine.next_serial, blocks, clustering, holding)


def _census(clustering: Clustering | None, serials: Serials) -> NDArray[np.int64]:
    if clustering is None:
        return np.array([len(serials)])
    return np.bincount(clustering.labels_of(serials), minlength=clustering.count + 1)
