"""A person's name, external id and attributes: how they are stored, and how much of them an engine is told."""

import json
from collections.abc import Collection

from veilface import api
from veilface_auth.model.engine import Engine
from veilface_auth.model.rows import EVERYTHING, Consent, Person
from veilface_auth.records import RecordKey, Records

# Sealed as a JSON list in this order, without the empty ones at its end.
_STORED = ("external_id", "name", "attributes")


def columns(records: Records, key: RecordKey, person_id: str, details: api.PersonDetails) -> dict[str, object]:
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


def read(records: Records, row: Person) -> api.PersonDetails:
    if row.sealed is None:
        return api.PersonDetails.model_construct(name=row.name, external_id=row.external_id, attributes=row.attributes)
    values = json.loads(records.open(row.sealed, f"person {row.id}"))
    return api.PersonDetails.model_construct(**dict(zip(_STORED, values, strict=False)))


def allowed(consent: Consent, engine: Engine) -> list[str]:
    """What both the consent and the engine's present policy release."""
    agreed, policy = consent.agreed.release, engine.policy.release
    return [
        name
        for name in (*agreed, *policy)
        if all(name in each or name.partition(".")[0] in each for each in (agreed, policy))
    ]


def given(told: api.MatchedPerson) -> list[str]:
    """Which details these are, without their values."""
    return [name for name in EVERYTHING if getattr(told, name)]


def released(details: api.PersonDetails, release: Collection[str]) -> api.PersonDetails:
    whole = "attributes" in release
    return api.PersonDetails.model_construct(
        name=details.name if "name" in release else None,
        external_id=details.external_id if "external_id" in release else None,
        attributes={key: value for key, value in details.attributes.items() if whole or f"attributes.{key}" in release},
    )
