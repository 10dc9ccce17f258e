"""Changing what an operator has said of a person: their details, and their access."""

from collections.abc import Iterable

from sqlalchemy import select

from veilface import api
from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.engines import directory
from veilface_auth.people import access, details, erased_ids, roster
from veilface_auth.queries import people, visibility
from veilface_auth.storage import tables


def correct(act: Act, given: str, request: api.PersonChange) -> api.Person:
    connection, principal = act.connection, act.principal
    person = visibility.find_person(connection, principal, given, lock=True)
    # Doors' rules go by attributes, and card readers by the external id.
    if principal.is_person and request.model_fields_set != {"name"}:
        raise Problem("forbidden", "A person can correct only their name. An operator sets the rest.")
    visibility.engines_to_change(connection, principal, person.id)
    if not visibility.in_full(connection, principal, [person.id]):
        raise Problem("forbidden", "This person's details are not this key's to change. Ask an admin.")
    before = details.read(act.records, person)
    after = before.model_copy(update=request.model_dump(exclude_unset=True))
    if after.external_id != before.external_id:
        if set(roster.with_spellings(connection, act.records, after.external_id or "")) - {person.id}:
            raise Problem("conflict", "That `external_id` is another person's.")
        # Or a key could give its own face the card of someone who had left: see people/vouching.py.
        if not principal.is_admin and erased_ids.among(connection, act.records, [after.external_id]):
            raise Problem("erased", "That `external_id` was an erased person's. Only an admin can give it to another.")
    changed = [name for name, value in after if value != getattr(before, name)]
    if set(changed) - {"name"}:
        if visibility.shared(connection, principal, [person.id]):
            raise Problem("forbidden", "This person can join an engine that this key may not use. Ask an admin.")
        claim(act, [person.id])
    if changed:
        roster.rewrite(connection, act.records, {person.id: after})
        act.audit("person.changed", person_id=person.id, changed=" ".join(sorted(changed)))
    return people.read(connection, act.records, principal, person.id)


def claim(act: Act, person_ids: Iterable[str]) -> None:
    """For details that a tenant has rewritten. An admin's are shown in full to any tenant that the person joins."""
    if not act.principal.is_admin:
        by_an_admin = tables.people.c.registered_by.in_(select(tables.api_keys.c.id).where(issued.for_no_engine()))
        these = tables.people.update().where(tables.people.c.id.in_(person_ids), by_an_admin)
        act.connection.execute(these.values(registered_by=act.principal.key_id))


def set_access(act: Act, given: str, engine_id: str, request: api.AccessChange) -> api.Access:
    person = visibility.find_person(act.connection, act.principal, given, lock=True)
    engine = directory.find(act.connection, engine_id).hosted()
    return access.describe(access.change(act, person.id, engine.id, request))
