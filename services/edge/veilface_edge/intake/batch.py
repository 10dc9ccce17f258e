"""The body of a bulk import: many people, each with one embedding."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, WithJsonSchema

from veilface.api import MAX_IMPORT, PersonDetails, Request, Terms, Text
from veilface.errors import Problem
from veilface.he.packing import Vectors
from veilface_edge.intake.body import parse_json
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import validate
from veilface_rpc.v1.auth_pb2 import AuthoriseResponse, ImportRequest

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


def parse_batch(body: bytes, engine: AuthoriseResponse.Engine) -> tuple[ImportRequest.Start, Vectors]:
    """What auth is told of them, and their unit vectors."""
    batch = validate(Batch, parse_json(body, "The body", values=_MAX_VALUES, containers=_MAX_CONTAINERS))
    vectors = np.empty((len(batch.people), engine.dimension))
    for row, person in enumerate(batch.people):
        try:
            vectors[row] = Embedding.parse(person.embedding, batch.model).for_engine(engine)
        except Problem as problem:
            raise Problem(problem.code, f"people.{row}: {problem.detail} No one was imported.") from None
    details = [person.model_dump_json(exclude={"embedding"}) for person in batch.people]
    terms = batch.consent.model_dump_json()
    return ImportRequest.Start(details_json=details, terms_json=terms, unless_erased=batch.unless_erased), vectors
