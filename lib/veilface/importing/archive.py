"""An `.npz` of `embeddings`, `external_ids` and `model`, and optionally `names`."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from veilface import api
from veilface.ckks.packing import Shape
from veilface.client import ApiError, Client, Embedding
from veilface.errors import Explained
from veilface.importing import ELSEWHERE, ITEM_CODES, Outcome

_NUMBERS_PER_BATCH = 1 << 19  # About 10 MB of JSON.


@dataclass(frozen=True, repr=False)
class Archive:
    embeddings: NDArray[Any]
    external_ids: list[str]
    model: str
    names: list[str] | None = None

    @classmethod
    def read(cls, path: Path) -> "Archive":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                found = {
                    name: arrays[name] for name in ("embeddings", "external_ids", "model", "names") if name in arrays
                }
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise Explained(f"{path} is neither a folder nor a whole .npz file.") from None
        except ValueError:
            raise Explained(f"{path} holds Python objects. Save plain arrays: np.array(ids, dtype=str).") from None
        if missing := [name for name in ("embeddings", "external_ids", "model") if name not in found]:
            raise Explained(f"{path} has no array named {' or '.join(missing)}.")
        embeddings = found["embeddings"]
        if embeddings.ndim != 2 or embeddings.dtype.kind not in "fiu":
            raise Explained("`embeddings` must be numbers, with one row for each face.")
        names = _texts(found, "names", len(embeddings)) if "names" in found else None
        return cls(embeddings, _texts(found, "external_ids", len(embeddings)), _texts(found, "model", 1)[0], names)


def _texts(arrays: dict[str, NDArray[Any]], name: str, count: int) -> list[str]:
    if arrays[name].size != count or arrays[name].dtype.kind not in "USiu":
        raise Explained(f"`{name}` must hold {count} string{'s' * (count != 1)} or whole number{'s' * (count != 1)}.")
    try:
        return [item.decode() if isinstance(item, bytes) else str(item) for item in arrays[name].ravel().tolist()]
    except UnicodeDecodeError:
        raise Explained(f"`{name}` holds bytes that are not UTF-8.") from None


def import_archive(client: Client, engine: api.Engine, archive: Archive) -> Iterator[Outcome]:
    """Rows that repeat an external id are further photos of that person."""
    if (archive.model, archive.embeddings.shape[1]) != (engine.model, engine.dimension):
        raise Explained(
            f"The file holds {archive.model} embeddings of {archive.embeddings.shape[1]} numbers, "
            f"but engine {engine.id} takes {engine.model} embeddings of {engine.dimension}."
        )
    rows_of: dict[str, list[int]] = {}
    for row, external_id in enumerate(archive.external_ids):
        if fault := _fault(archive, row):
            yield fault
        else:
            rows_of.setdefault(external_id, []).append(row)
    everyone = list(rows_of.values())
    size = min(api.MAX_IMPORT, _NUMBERS_PER_BATCH // Shape(engine.dimension).width)
    for start in range(0, len(everyone), size):
        batch = everyone[start : start + size]
        people = [_details(archive, rows[0]) | {"embedding": archive.embeddings[rows[0]].tolist()} for rows in batch]
        for rows, result in zip(batch, client.import_people(engine.id, archive.model, people).items, strict=True):
            yield from _finish_person(client, archive, rows, result)


def _finish_person(client: Client, archive: Archive, rows: list[int], result: api.Imported) -> Iterator[Outcome]:
    if result.status == "elsewhere":
        yield from (Outcome(f"row {row}", "failed", "conflict", ELSEWHERE) for row in rows)
        return
    person_id, done = result.id, 1
    if person_id is None and len(rows) > 1:  # An earlier run may have stopped among this person's rows.
        known = next(client.people(external_id=archive.external_ids[rows[0]]), None)
        person_id, done = (known.id, max(1, len(known.photos))) if known else (None, 1)
    for index, row in enumerate(rows):
        if index == 0 and result.id:
            yield Outcome(f"row {row}", "enrolled")
        elif person_id and done <= index < api.MAX_PHOTOS:
            yield _add(client, person_id, archive, row)
        else:
            yield Outcome(f"row {row}", "skipped", detail="It is already registered, or the person is at their limit.")


def _details(archive: Archive, row: int) -> dict[str, Any]:
    return {"external_id": archive.external_ids[row], "name": (archive.names[row] or None) if archive.names else None}


def _fault(archive: Archive, row: int) -> Outcome | None:
    """The server would refuse a whole batch for one bad row."""
    if not (np.isfinite(archive.embeddings[row]).all() and archive.embeddings[row].any()):
        return Outcome(f"row {row}", "failed", "invalid_embedding", "It holds NaN or infinity, or is all zeros.")
    try:
        api.PersonDetails.model_validate(_details(archive, row))
    except ValidationError as error:
        fault = error.errors()[0]
        return Outcome(f"row {row}", "failed", "invalid_request", f"{fault['loc'][0]}: {fault['msg']}.")
    return None


def _add(client: Client, person_id: str, archive: Archive, row: int) -> Outcome:
    try:
        client.add_photo(person_id, Embedding(archive.embeddings[row].tolist(), archive.model))
    except ApiError as error:
        if error.code not in ITEM_CODES:
            raise
        return Outcome(f"row {row}", "failed", error.code, error.detail)
    return Outcome(f"row {row}", "added")
