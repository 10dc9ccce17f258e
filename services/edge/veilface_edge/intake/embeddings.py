"""Only edge can check a vector, since the other services see it encrypted. A scaled probe would match anyone."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from veilface.api import MAX_DIMENSION
from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface_rpc.v1.auth_pb2 import Engine


@dataclass(frozen=True, repr=False)
class Embedding:
    # As they were sent: finite, and not all zero.
    numbers: Vectors
    model: str

    @classmethod
    def parse(cls, values: JsonValue, model: JsonValue) -> "Embedding":
        if not isinstance(model, str):
            raise _invalid("Send `model` with an embedding, to say which model made it.")
        if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
            raise _invalid("An embedding is a flat list of numbers.")
        if not 1 <= len(values) <= MAX_DIMENSION:
            raise _invalid(f"The embedding has {len(values)} numbers. Send as many as the engine's dimension.")
        try:
            numbers = np.fromiter(values, np.float64, len(values))
        except OverflowError:
            raise _invalid("The embedding holds a number that is too large.") from None
        if not math.isfinite(largest := np.abs(numbers).max()):
            raise _invalid("The embedding holds NaN or infinity. Send finite numbers.")
        if not largest:
            raise _invalid("The embedding is all zeros, so it has no direction.")
        return cls(numbers, model)

    def for_engine(self, engine: Engine) -> Vectors:
        return unit_rows(self.fitting(engine))

    def fitting(self, engine: Engine) -> Vectors:
        """Its numbers, as they were sent."""
        if self.model != engine.model:
            raise _invalid(f"Engine {engine.id} takes embeddings of the model {engine.model}, and no other.")
        if (length := len(self.numbers)) != engine.dimension:
            raise _invalid(f"The embedding has {length} numbers; engine {engine.id} takes {engine.dimension}.")
        return self.numbers

    def unit(self, norm_error: int) -> Vectors:
        """`norm_error`, in units of the norm's last place, gives the vector as another processor might round it."""
        scaled: Vectors = self.numbers / np.abs(self.numbers).max()
        norm = float(np.linalg.norm(scaled))
        return scaled / (norm + norm_error * math.ulp(norm))


def unit_rows(numbers: Vectors) -> Vectors:
    scaled = numbers / np.abs(numbers).max(axis=-1, keepdims=True)  # Or the squares could overflow or vanish.
    return np.asarray(scaled / np.linalg.norm(scaled, axis=-1, keepdims=True))


def _invalid(detail: str) -> Problem:
    return Problem("invalid_embedding", detail)
