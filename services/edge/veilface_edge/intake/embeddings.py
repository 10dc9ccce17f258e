"""Only edge can check a vector, since the other services see it encrypted. A scaled probe would match anyone."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from veilface.api import MAX_DIMENSION
from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface_rpc.v1.auth_pb2 import AuthoriseResponse

_ROUNDINGS = 8


@dataclass(frozen=True, repr=False)
class Embedding:
    vector: Vectors
    model: str
    as_sent: Vectors | None = None

    @classmethod
    def parse(cls, values: JsonValue, model: JsonValue) -> "Embedding":
        if not isinstance(model, str):
            raise _invalid("Send `model` with an embedding, to say which model made it.")
        if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
            raise _invalid("An embedding is a flat list of numbers.")
        if not 1 <= len(values) <= MAX_DIMENSION:
            raise _invalid(f"The embedding has {len(values)} numbers. Send as many as the engine's dimension.")
        try:
            sent = np.array(values, np.float64)
        except OverflowError:
            raise _invalid("The embedding holds a number that is too large.") from None
        return cls(unit(sent), model, sent)

    def other_roundings(self) -> list[Vectors]:
        """`vector` as other processors might have it: the last bits of a norm depend on the order of its sum."""
        if self.as_sent is None:
            return []
        scaled, norm = _scaled_with_norm(self.as_sent)
        return [scaled / (norm + steps * math.ulp(norm)) for steps in range(-_ROUNDINGS, _ROUNDINGS + 1) if steps]

    def for_engine(self, engine: AuthoriseResponse.Engine) -> Vectors:
        if self.model != engine.model:
            raise _invalid(f"Engine {engine.id} takes embeddings of the model {engine.model}, and no other.")
        if len(self.vector) != engine.dimension:
            raise _invalid(
                f"The embedding has {len(self.vector)} numbers; engine {engine.id} takes {engine.dimension}."
            )
        return self.vector


def unit(vector: Vectors) -> Vectors:
    scaled, norm = _scaled_with_norm(vector)
    return scaled / norm


def _scaled_with_norm(vector: Vectors) -> tuple[Vectors, float]:
    if not np.isfinite(vector).all():
        raise _invalid("The embedding holds NaN or infinity. Send finite numbers.")
    largest = np.abs(vector).max()
    if largest == 0:
        raise _invalid("The embedding is all zeros, so it has no direction.")
    scaled = vector / largest  # Or the squares could overflow or vanish.
    return scaled, float(np.linalg.norm(scaled))


def _invalid(detail: str) -> Problem:
    return Problem("invalid_embedding", detail)
