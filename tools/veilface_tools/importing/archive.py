"""An `.npz` of `embeddings`, `external_ids` and `model`, and optionally `names`."""

import itertools
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from veilface import api
from veilface.client import ApiError, Client, Embedding
from veilface.client.options import ImportedPerson, PersonDetails
from veilface.errors import Explained
from veilface.he.packing import Shape
from veilface_tools.importing import ELSEWHERE, ERASED, ITEM_CODES, OTHER_NAME, Outcome
from veilface_tools.importing.rows import RowSource, StoredRows

_NUMBERS_PER_BATCH = 1 << 19  # About 10 MB of JSON.


@dataclass(frozen=True, repr=False)
class Archive:
    embeddings: RowSource
    external_ids: list[str]
    model: str
    names: list[str] | None = None

    @classmethod
    def read(cls, path: Path) -> "Archive":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                found = {name: arrays[name] for name in ("external_ids", "model", "names") if name in arrays}
                missing = [name for name in ("embeddings", "external_ids", "model") if name not in arrays]
            if missing:
                raise Explained(f"{path} has no array named {' or '.join(missing)}.")
            embeddings = StoredRows(path, "embeddings")
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise Explained(f"{path} is not a whole .npz file.") from None
        except ValueError:
            raise Explained(f"{path} holds Python objects. Save plain arrays: np.array(ids, dtype=str).") from None
        names = _texts(found, "names", embeddings.shape[0]) if "names" in found else None
        return cls(embeddings, _texts(found, "external_ids", embeddings.shape[0]), _texts(found, "model", 1)[0], names)


def _texts(arrays: dict[str, NDArray[Any]], name: str, count: int) -> list[str]:
    if arrays[name].size != count or arrays[name].dtype.kind not in "USiu":
        raise Explained(f"`{name}` must hold {count} string{'s' * (count != 1)} or whole number{'s' * (count != 1)}.")
    try:
        return [item.decode() if isinstance(item, bytes) else str(item) for item in arrays[name].ravel().tolist()]
    except UnicodeDecodeError:
        raise Explained(f"`{name}` holds bytes that are not UTF-8.") from None


def import_archive(
    client: Client, engine: api.Engine, archive: Archive, include_erased: bool = False
) -> Iterator[Outcome]:
    """Rows that repeat an external id are further photos of that person."""
    if (archive.model, archive.embeddings.shape[1]) != (engine.model, engine.dimension):
        raise Explained(
            f"The file holds {archive.model} embeddings of {archive.embeddings.shape[1]} numbers, "
            f"but engine {engine.id} takes {engine.model} embeddings of {engine.dimension}."
        )
    repeated = {name for name, count in Counter(archive.external_ids).items() if count > 1}
    progress: dict[str, _Progress] = {}
    size = min(api.MAX_IMPORT, _NUMBERS_PER_BATCH // Shape(engine.dimension).width)
    for start, vectors in zip(itertools.count(0, size), archive.embeddings.batches(size), strict=False):
        firsts: list[int] = []
        further: list[int] = []
        for row, vector in enumerate(vectors, start):
            if fault := _fault(archive, row, vector):
                yield fault
                continue
            name = archive.external_ids[row]
            (further if name in progress else firsts).append(row)
            if name in repeated:
                progress.setdefault(name, _Progress(_details(archive, row)["name"]))
        people = [ImportedPerson(**_details(archive, row), embedding=vectors[row - start].tolist()) for row in firsts]
        results = (
            client.import_people(engine.id, archive.model, people, unless_erased=not include_erased).items
            if people
            else []
        )
        for row, result in zip(firsts, results, strict=True):
            if person := progress.get(archive.external_ids[row]):
                person.id, person.status = result.id, result.status
            yield Outcome(f"row {row}", "enrolled") if result.id else _passed_over(row, result.status)
        for row in further:
            face = Embedding(vectors[row - start].tolist(), archive.model)
            yield _add(client, _details(archive, row), progress[archive.external_ids[row]], row, face, include_erased)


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
    if (
        person.id is None
        and person.status == "exists"
        and (known := next(client.people(external_id=external_id), None))
    ):
        person.id, person.name, person.faces = known.id, known.name, len(known.photos)
    if name and person.name and name != person.name:
        return Outcome(f"row {row}", "failed", "conflict", OTHER_NAME)
    if person.id is None or not person.faces < person.rows <= api.MAX_PHOTOS:
        return _passed_over(row, person.status)
    try:
        # With `only_if_new`, the server compares an embedding with the person's others.
        client.add_photo(person.id, face, only_if_new=True, unless_erased=not include_erased)
    except ApiError as error:
        if error.code in ("same_photo", "erased"):
            return _passed_over(row, error.code)
        if error.code not in ITEM_CODES:
            raise
        return Outcome(f"row {row}", "failed", error.code, error.detail)
    return Outcome(f"row {row}", "added")
