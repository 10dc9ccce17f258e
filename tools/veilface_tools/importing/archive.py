"""Enrolling people from an archive of embeddings."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from veilface import api
from veilface.client import ApiError, Client, Embedding
from veilface.client.options import ImportedPerson, PersonDetails
from veilface.errors import Explained
from veilface.he.packing import Shape
from veilface_tools.importing import ELSEWHERE, ERASED, OTHER_NAME, Outcome, refused
from veilface_tools.importing.npz import Archive
from veilface_tools.importing.overlap import two_at_a_time

_NUMBERS_PER_BATCH = 1 << 19  # About 10 MB of JSON.


def import_archive(client: Client, engine: api.Engine, archive: Archive, include_erased: bool) -> Iterator[Outcome]:
    """An archive of another model is refused at once, and not when the first outcome is asked for."""
    if (archive.model, archive.dimension) != (engine.model, engine.dimension):
        raise Explained(
            f"The file holds {archive.model} embeddings of {archive.dimension} numbers, "
            f"but engine {engine.id} takes {engine.model} embeddings of {engine.dimension}."
        )
    return _outcomes(client, engine, archive, include_erased)


def _outcomes(client: Client, engine: api.Engine, archive: Archive, include_erased: bool) -> Iterator[Outcome]:
    progress: dict[str, _Progress] = {}

    def send(batch: _Batch) -> tuple[_Batch, list[api.Imported]]:
        people = [ImportedPerson(**_details(archive, row), embedding=v.tolist()) for row, v in batch.firsts.items()]
        reply = people and client.import_people(engine.id, archive.model, people, unless_erased=not include_erased)
        return batch, reply.items if reply else []

    for batch, results in two_at_a_time(send, _batches(archive, progress)):
        yield from batch.faults
        for row, result in zip(batch.firsts, results, strict=True):
            if person := progress.get(archive.external_ids[row]):
                person.id, person.status = result.id, result.status
            yield Outcome(f"row {row}", "enrolled") if result.id else _passed_over(row, result.status)
        for row, vector in batch.further.items():
            face = Embedding(vector.tolist(), archive.model)
            yield _add(client, _details(archive, row), progress[archive.external_ids[row]], row, face, include_erased)


def _batches(archive: Archive, progress: dict[str, "_Progress"]) -> Iterator["_Batch"]:
    """Rows that repeat an external id are further photos of that person, who is put in `progress`."""
    repeated = {name for name, count in Counter(archive.external_ids).items() if count > 1}
    size = batch_size(archive.dimension)
    for start, vectors in zip(itertools.count(0, size), archive.batches(size), strict=False):
        batch = _Batch([], {}, {})
        for row, vector in enumerate(vectors, start):
            if fault := _fault(archive, row, vector):
                batch.faults.append(fault)
                continue
            name = archive.external_ids[row]
            (batch.further if name in progress else batch.firsts)[row] = vector
            if name in repeated:
                progress.setdefault(name, _Progress(_details(archive, row)["name"]))
        yield batch


def batch_size(dimension: int) -> int:
    return min(api.MAX_IMPORT, _NUMBERS_PER_BATCH // Shape(dimension).width)


@dataclass
class _Batch:
    faults: list[Outcome]
    # By row.
    firsts: dict[int, NDArray[Any]]
    further: dict[int, NDArray[Any]]


@dataclass
class _Progress:
    name: str | None
    id: str | None = None
    # Of their first row, as the server gave it.
    status: str = "created"
    faces: int = 1
    rows: int = 1


def _passed_over(row: int, status: str) -> Outcome:
    if status == "erased":
        return Outcome(f"row {row}", "skipped", status, ERASED)
    if status == "elsewhere":
        return Outcome(f"row {row}", "failed", "conflict", ELSEWHERE)
    return Outcome(f"row {row}", "skipped", detail="It is already registered, or the person is at their limit.")


def _details(archive: Archive, row: int) -> PersonDetails:
    return {"external_id": archive.external_ids[row], "name": (archive.names[row] or None) if archive.names else None}


def _fault(archive: Archive, row: int, vector: NDArray[Any]) -> Outcome | None:
    """The server would refuse a whole batch for one bad row."""
    if not (np.isfinite(vector).all() and vector.any()):
        return Outcome(f"row {row}", "failed", "invalid_embedding", "It holds NaN or infinity, or is all zeros.")
    try:
        api.PersonDetails.model_validate(_details(archive, row))
    except ValidationError as error:
        fault = error.errors()[0]
        return Outcome(f"row {row}", "failed", "invalid_request", f"{fault['loc'][0]}: {fault['msg']}.")
    return None


def _add(
    client: Client, details: PersonDetails, person: _Progress, row: int, face: Embedding, include_erased: bool
) -> Outcome:
    person.rows += 1
    external_id, name = details["external_id"], details["name"]
    # An earlier run may have stopped among this person's rows.
    is_resumed = person.id is None and person.status == "exists"
    if is_resumed and (known := next(client.people(external_id=external_id), None)):
        person.id, person.name, person.faces = known.id, known.name, len(known.photos)
    if name and person.name and name != person.name:
        return Outcome(f"row {row}", "failed", "conflict", OTHER_NAME)
    if person.id is None or not person.faces < person.rows <= api.MAX_PHOTOS:
        return _passed_over(row, person.status)
    try:
        # With `only_if_new`, the server compares an embedding with the person's others.
        client.add_photo(person.id, face, only_if_new=True, unless_erased=not include_erased)
    except ApiError as error:
        return refused(f"row {row}", error)
    return Outcome(f"row {row}", "added")
