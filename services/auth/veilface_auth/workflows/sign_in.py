"""A used invitation leads back to its person's page. Others may have seen the link, so it takes the face as well."""

import math
from collections.abc import Mapping

from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface.models import thresholds
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE
from veilface_auth.credentials import issued
from veilface_auth.liveness.verdicts import Evidence
from veilface_auth.model.principal import Principal
from veilface_auth.people import photos
from veilface_auth.queries import visibility
from veilface_auth.storage.reading import has_any
from veilface_auth.storage.tables import people
from veilface_auth.workflows import liveness
from veilface_auth.workflows.parts import Parts

# In all, not in a while: the link lasts a year, and each stranger's photo is one more chance.
_MOST_REFUSALS = 10
_INHERITED = {"scopes", "engines", "person_id", "expires_at"}


def photos_to_compare(connection: Connection, principal: Principal) -> list[str]:
    if principal.person_id is None:
        raise Problem("conflict", "This invitation has not been used. Register with it.")
    if has_any(connection, people.c.id == principal.person_id, people.c.sign_ins_refused >= _MOST_REFUSALS):
        raise Problem(
            "conflict", "Too many other faces were tried. Ask an admin for the person's link.", "needs_private_link"
        )
    if not (kept := photos.kept(connection, principal.person_id)):
        raise Problem(
            "conflict", "No photo of this person was kept. Ask an admin for their link.", "needs_private_link"
        )
    return kept


def sign_in(
    parts: Parts, principal: Principal, model: str, distances: Mapping[str, float], evidence: Evidence
) -> api.NewKey:
    """`distances` are from the face to each kept photo. The new token offers no more than the first, nor for longer."""
    liveness.admit(parts, principal, evidence, may_challenge=False)
    if model not in parts.models or (table := parts.models[model].calibration) is None:
        raise Problem("conflict", "The face model is not calibrated. Ask an admin for a link.", "needs_private_link")
    with parts.acting(principal) as act:
        person_id = visibility.find_person(act.connection, principal, "me", lock=True).id
        kept, first = photos_to_compare(act.connection, principal), issued.first_token(act.connection, person_id)
        limit = thresholds.derive(table, DEFAULT_FALSE_MATCH_RATE, thresholds.chances(1, len(kept))).distance
        matched = any(distances.get(photo_id, math.inf) <= limit for photo_id in kept)
        act.audit("person.signed_in" if matched else "person.sign_in_refused", person_id=person_id)
        if not matched:
            counted = people.update().values(sign_ins_refused=people.c.sign_ins_refused + 1)
            act.connection.execute(counted.where(people.c.id == person_id))
        if matched and first:
            # A desk has its invitation's link, and may have a picture of the person, so this is a desk's token.
            fields = first.model_dump(include=_INHERITED) | {"label": "Signed in by face"}
            return issued.add(act, issued.new_secret("vfp"), None, principal.issued_by, **fields)
    raise Problem("different_person", "This is not the face that was registered with this invitation.")
