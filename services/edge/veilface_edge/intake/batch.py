"""The body of a bulk import: many people, each with one embedding."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, WithJsonSchema

from veilface.api import MAX_IMPORT, PersonDetails, Request, Terms, Text
from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface_edge.intake.body import parse_json, validate
from veilface_edge.intake.embeddings import Embedding, unit_rows
from veilface_rpc.v1.auth_pb2 import Engine

MAX_BATCH_BYTES = 48 << 20
_MAX_VALUES = 5_000_000
_MAX_CONTAINERS = 500_000


class ImportedPerson(PersonDetails):
    embedding: Annotated[Any, WithJsonSchema({"type": "array", "items": {"type": "number"}})]


class Batch(Request):
    model: Text
    consent: Terms = Terms()
    unless_erased: bool = Field(True, description="Whether to skip an `external_id` whose person was erased.")
    people: list[ImportedPerson] = Field(min_length=1, max_length=MAX_IMPORT)


def parse_batch(body: bytes, engine: Engine) -> tuple[Batch, Vectors]:
    """With each person's unit vector."""
    batch = validate(Batch, parse_json(body, "The body", values=_MAX_VALUES, containers=_MAX_CONTAINERS))
    vectors = np.empty((len(batch.people), engine.dimension))
    for row, person in enumerate(batch.people):
        try:
            vectors[row] = Embedding.parse(person.embedding, batch.model).fitting(engine)
        except Problem as problem:
            raise Problem(problem.code, f"people.{row}: {problem.detail} No one was imported.") from None
    return batch, unit_rows(vectors)
