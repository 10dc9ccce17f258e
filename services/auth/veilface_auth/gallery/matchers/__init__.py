"""What holds blocks in memory and scores them: threads here, or Ray actors on other machines."""

from collections.abc import Generator, Sequence, Set
from typing import Protocol

from sqlalchemy import Connection

from veilface.he.ciphertexts import Ciphertexts
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.blocks import Block
from veilface_auth.keyvault import EvaluationKeys


class Holding(Protocol):
    """One version of a gallery, ready to search."""

    def scores(
        self, keys: EvaluationKeys, probe: Ciphertexts, block_ids: Sequence[str], stopwatch: Stopwatch
    ) -> Generator[bytes, None, None]:
        """Each block's encrypted scores, in order. It raises rather than leave one out."""


class Matchers(Protocol):
    def hold(
        self, connection: Connection, engine_id: str, dimension: int, blocks: Sequence[Block], clusters: Sequence[int]
    ) -> Holding:
        """Load the blocks, which `connection` listed. `clusters` has each one's main cluster, or -1."""

    def forget_keys_but(self, key_ids: Set[str]) -> None:
        """Let go of any copy of other evaluation keys."""
