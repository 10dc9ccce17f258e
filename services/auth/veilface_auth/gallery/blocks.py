"""Blocks as rows. A block's content never changes, so a cache keyed by its id cannot be stale."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Corrupt, Kind
from veilface.he.packing import to_bitmap
from veilface.runtime.ids import new_id
from veilface_auth.records import CorruptRecord, Records
from veilface_auth.storage.tables import block_contents, blocks

log = logging.getLogger(__name__)

Serials = NDArray[np.int64]
NO_TEMPLATE = -1


class Gone(Problem):
    """A block was repacked after it was listed. A search then starts again, on the next version."""

    def __init__(self) -> None:
        super().__init__("unavailable", "The gallery kept changing during the search. Try again.")

    def __reduce__(self) -> tuple[object, ...]:
        return Gone, ()


class Damaged(Problem):
    def __init__(self, detail: str) -> None:
        super().__init__("unavailable", detail)

    def __reduce__(self) -> tuple[object, ...]:
        return Damaged, (self.detail,)


@dataclass(frozen=True)
class Block:
    id: str
    engine_id: str
    key_id: str
    depth: int
    filled: int
    live_count: int
    live: bytes

    @property
    def holds_erased(self) -> bool:
        return self.live_count < self.filled


@dataclass(frozen=True, eq=False)
class Content:
    ciphertexts: Ciphertexts
    serials: Serials


def list_blocks(connection: Connection, engine_id: str) -> list[Block]:
    query = select(blocks).where(blocks.c.engine_id == engine_id).order_by(blocks.c.id)
    return [Block(*row) for row in connection.execute(query)]


def insert_block(connection: Connection, records: Records, engine_id: str, content: Content) -> None:
    ciphertexts, live = content.ciphertexts, content.serials != NO_TEMPLATE
    block = Block(
        new_id(), engine_id, ciphertexts.key_id, len(ciphertexts), len(live), int(live.sum()), to_bitmap(live)
    )
    connection.execute(blocks.insert(), vars(block))
    data = ciphertexts.to_bytes()
    sealed = _sealed(records, block, content.serials.astype("<i8").tobytes(), data)
    connection.execute(block_contents.insert(), {"block_id": block.id, "ciphertexts": data, **sealed})


def read_ciphertexts(connection: Connection, block: Block) -> Ciphertexts:
    try:
        return Ciphertexts.parse(_checked(connection, block)[1], block.key_id, Kind.TEMPLATES, block.depth)
    except Corrupt as error:
        raise _damaged(block, str(error)) from None


def read_serials(connection: Connection, records: Records, block: Block) -> Serials:
    sealed = connection.scalar(select(block_contents.c.serials).where(block_contents.c.block_id == block.id))
    try:
        return np.frombuffer(records.layout_key(block.key_id).open(sealed or b"", f"block {block.id}"), "<i8")
    except CorruptRecord:
        raise _damaged(block, "Its list of templates does not open.") from None


def with_plain_serials(connection: Connection) -> list[Block]:
    """As earlier releases wrote them. Sealing makes them longer."""
    plain = func.length(block_contents.c.serials) == 8 * blocks.c.filled
    return [Block(*row) for row in connection.execute(select(blocks).join(block_contents).where(plain))]


def seal_serials(connection: Connection, records: Records, block: Block) -> None:
    with suppress(Gone, Damaged):
        serials, ciphertexts = _checked(connection, block)
        if len(serials) == 8 * block.filled:
            this = block_contents.update().where(block_contents.c.block_id == block.id)
            connection.execute(this.values(_sealed(records, block, serials, ciphertexts)))


def delete_blocks(connection: Connection, block_ids: Sequence[str]) -> None:
    connection.execute(blocks.delete().where(blocks.c.id.in_(block_ids)))


def _sealed(records: Records, block: Block, serials: bytes, ciphertexts: bytes) -> dict[str, bytes]:
    sealed = records.layout_key(block.key_id).seal(serials, f"block {block.id}")
    return {"serials": sealed, "checksum": _checksum(block.id, sealed, ciphertexts)}


def _checked(connection: Connection, block: Block) -> tuple[bytes, bytes]:
    """Its serials and its ciphertexts, as they are stored."""
    query = select(block_contents).where(block_contents.c.block_id == block.id)
    row = connection.execute(query.execution_options(binary=True)).first()
    if row is None:
        raise Gone
    if row.checksum != _checksum(block.id, row.serials, row.ciphertexts):
        raise _damaged(block, "Its content does not match its checksum.")
    return row.serials, row.ciphertexts


def _damaged(block: Block, fault: str) -> Damaged:
    detail = f"Block {block.id} of engine {block.engine_id} is corrupt. {fault} Restore the database from a backup."
    log.error("%s", detail)
    return Damaged(detail)


def _checksum(block_id: str, serials: bytes, ciphertexts: bytes) -> bytes:
    digest = hashlib.sha256(block_id.encode() + serials)
    digest.update(ciphertexts)
    return digest.digest()
