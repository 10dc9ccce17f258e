"""Galleries in memory, in the kernel's layout."""

import threading
from collections import defaultdict
from dataclasses import dataclass

from veilface._matching import Stack
from veilface.ckks.packing import Shape
from veilface_auth.engines.service import find_engine
from veilface_auth.gallery.blocks import Serials, list_blocks, read_content
from veilface_auth.storage.database import Database


@dataclass(frozen=True, eq=False)
class HeldBlock:
    id: str
    shape: Shape
    stack: Stack
    # A search answers in serials, which still mean the same template if the block is repacked meanwhile.
    serials: Serials


@dataclass(frozen=True)
class Snapshot:
    version: int
    # Each block, with its bitmap of live places.
    blocks: list[tuple[HeldBlock, bytes]]


_NOTHING = Snapshot(-1, [])


class Snapshots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[str, Snapshot] = {}
        self._loading: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def at_least(self, engine_id: str, version: int) -> Snapshot:
        if self._held.get(engine_id, _NOTHING).version < version:
            with self._loading[engine_id]:
                if self._held.get(engine_id, _NOTHING).version < version:
                    self._load(engine_id)
        return self._held[engine_id]

    def refresh_if_held(self, engine_id: str) -> None:
        with self._loading[engine_id]:
            if engine_id in self._held:
                self._load(engine_id)

    def _load(self, engine_id: str) -> None:
        known = {held.id: held for held, _ in self._held.get(engine_id, _NOTHING).blocks}
        blocks = []
        with self._database.read() as connection:
            engine = find_engine(connection, engine_id)
            for block in list_blocks(connection, engine_id):
                if not block.live_count:
                    continue
                if block.id not in known:
                    content = read_content(connection, block)
                    shape = Shape(engine.dimension, block.depth)
                    known[block.id] = HeldBlock(block.id, shape, Stack(content.ciphertexts.words), content.serials)
                blocks.append((known[block.id], block.live))
        self._held[engine_id] = Snapshot(engine.gallery_version, blocks)
