"""A person's name, external id and attributes: how they are stored, and how much of them an engine is told."""

import json
from collections.abc import Collection, Mapping

from veilface import api
from veilface_auth.model.engine import Engine
from veilface_auth.model.rows import EVERYTHING, Consent, Person
from veilface_auth.records import RecordKey, Records

# Sealed as a JSON list in this order, without the empty ones at its end.
_STORED = ("external_id", "name", "attributes")


# The columns of a row from before details were sealed.
UNSEALED: dict[str, object] = {"name": None, "attributes": {}}
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def columns(records: Records, key: RecordKey, told: Mapping[str, api.PersonDetails]) -> dict[str, list[object]]:
    """`told` is by person."""
    tags = records.tags(details.external_id for details in told.values())
    return {
        "sealed": [_sealed(key, *person) for person in told.items()],
        "external_id": [details.external_id and tags[details.external_id] for details in told.values()],
    }


def _sealed(key: RecordKey, person_id: str, details: api.PersonDetails) -> bytes | None:
    values = [getattr(details, name) for name in _STORED]
    while values and not values[-1]:
        values.pop()
    return key.seal(_to_json(values).encode(), f"person {person_id}") if values else None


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
