"""Blocks as rows. A block's content never changes, so a cache keyed by its id cannot be stale."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from veilface.ckks.ciphertexts import Ciphertexts, Corrupt, Kind
from veilface.ckks.packing import to_bitmap
from veilface.errors import Problem
from veilface.ids import new_id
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


def insert_block(connection: Connection, engine_id: str, content: Content, live: NDArray[np.bool_]) -> str:
    block_id, ciphertexts = new_id(), content.ciphertexts
    serials, data = content.serials.astype("<i8").tobytes(), ciphertexts.to_bytes()
    block = Block(
        block_id, engine_id, ciphertexts.key_id, len(ciphertexts), len(live), int(live.sum()), to_bitmap(live)
    )
    connection.execute(blocks.insert(), vars(block))
    checksum = _checksum(block_id, serials, data)
    connection.execute(
        block_contents.insert(), {"block_id": block_id, "checksum": checksum, "serials": serials, "ciphertexts": data}
    )
    return block_id


def read_content(connection: Connection, block: Block) -> Content:
    row = connection.execute(select(block_contents).where(block_contents.c.block_id == block.id)).first()
    if row is None:
        raise Gone
    try:
        if row.checksum != _checksum(block.id, row.serials, row.ciphertexts):
            raise Corrupt("Its content does not match its checksum.")
        ciphertexts = Ciphertexts.parse(row.ciphertexts, block.key_id, Kind.TEMPLATES, block.depth)
    except Corrupt as error:
        detail = f"Block {block.id} of engine {block.engine_id} is corrupt. {error} Restore the database from a backup."
        log.error("%s", detail)
        raise Damaged(detail) from None
    return Content(ciphertexts, np.frombuffer(row.serials, "<i8"))


def read_serials(connection: Connection, block: Block) -> Serials:
    """Unchecked: whichever matcher loads the block checks this same row."""
    serials = connection.scalar(select(block_contents.c.serials).where(block_contents.c.block_id == block.id))
    if serials is None or len(serials) != 8 * block.filled:
        raise Damaged(f"Block {block.id} of engine {block.engine_id} is corrupt. Restore the database.")
    return np.frombuffer(serials, "<i8")


def delete_contents(connection: Connection, block_ids: Sequence[str]) -> None:
    connection.execute(block_contents.delete().where(block_contents.c.block_id.in_(block_ids)))


def delete_blocks(connection: Connection, block_ids: Sequence[str]) -> None:
    connection.execute(blocks.delete().where(blocks.c.id.in_(block_ids)))


def _checksum(block_id: str, serials: bytes, ciphertexts: bytes) -> bytes:
    digest = hashlib.sha256(block_id.encode() + serials)
    digest.update(ciphertexts)
    return digest.digest()
