"""What holds blocks in memory and scores them: threads here, or Ray actors on other machines."""

from collections.abc import Generator, Sequence, Set
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from veilface.he.ciphertexts import Ciphertexts
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.blocks import Block
from veilface_auth.keyvault import EvaluationKeys


class Scores(NamedTuple):
    """A ciphertext for each of a few blocks."""

    block_ids: list[str]
    ciphertexts: bytes


class Holding(Protocol):
    """One version of a gallery, ready to search."""

    def scores(
        self, keys: EvaluationKeys, probe: Ciphertexts, block_ids: Sequence[str], stopwatch: Stopwatch
    ) -> Generator[Scores, None, None]:
        """Every block's, as soon as they are done. It raises rather than leave one out."""


class Matchers(Protocol):
    def hold(
        self, connection: Connection, engine_id: str, dimension: int, blocks: Sequence[Block], clusters: Sequence[int]
    ) -> Holding:
        """Load the blocks, which `connection` listed. `clusters` has each one's main cluster, or -1."""

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        """Let go of any copy of other evaluation keys."""
