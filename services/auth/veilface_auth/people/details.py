"""A person's name, external id and attributes: how they are stored, and how much of them an engine is told."""

import json
from collections.abc import Collection
from typing import Any

from veilface import api
from veilface_auth.encryption.records import RecordKey, Records
from veilface_auth.storage.paging import AnyRow

EVERYTHING = ("name", "external_id", "attributes")
# Sealed as a JSON list in this order, without the empty ones at its end.
_STORED = ("external_id", "name", "attributes")


def columns(records: Records, key: RecordKey, person_id: str, details: api.PersonDetails) -> dict[str, Any]:
    values = [getattr(details, name) for name in _STORED]
    while values and not values[-1]:
        values.pop()
    content = json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode()
    return {
        "sealed": key.seal(content, f"person {person_id}") if values else None,
        "external_id": details.external_id and records.tag(details.external_id),
        "name": None,
        "attributes": {},
    }


def read(records: Records, row: AnyRow) -> api.PersonDetails:
    if row.sealed is None:
        return api.PersonDetails.model_construct(name=row.name, external_id=row.external_id, attributes=row.attributes)
    values = json.loads(records.open(row.sealed, f"person {row.id}"))
    return api.PersonDetails.model_construct(**dict(zip(_STORED, values, strict=False)))


def allowed(agreed: Collection[str], policy: Collection[str]) -> list[str]:
    """What both the consent and the engine's present policy release."""
    return [
        name
        for name in (*agreed, *policy)
        if all(name in each or name.partition(".")[0] in each for each in (agreed, policy))
    ]


def released(details: api.PersonDetails, release: Collection[str]) -> dict[str, Any]:
    whole = "attributes" in release
    return {
        "name": details.name if "name" in release else None,
        "external_id": details.external_id if "external_id" in release else None,
        "attributes": {
            key: value for key, value in details.attributes.items() if whole or f"attributes.{key}" in release
        },
    }
