"""Making credentials, each for engines that exist."""

from collections.abc import Sequence
from datetime import timedelta

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.consents import lapses
from veilface_auth.credentials import cameras, invitations, issued
from veilface_auth.doors import directory as doors
from veilface_auth.engines import directory
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import INVITED, SELF, Issuer
from veilface_auth.people import roster
from veilface_auth.queries import visibility


def key(act: Act, request: api.KeyRequest) -> api.NewKey:
    if "admin" in request.scopes and not act.principal.is_admin:
        raise Problem("forbidden", "Only an admin can make an admin's key.")
    engine_ids = [engine.id for engine in _engines(act, request.engines, request.door)]
    fields = request.model_dump() | {"engines": request.engines or engine_ids}
    return issued.add(act, issued.new_secret(), None, act.principal.as_issuer, **fields)


def camera(act: Act, request: api.CameraRequest) -> api.NewCamera:
    (engine,) = _engines(act, [request.engine] if request.engine else [], request.door)
    directory.watchable(engine)
    return cameras.add(act, engine.id, request)


def token(act: Act, given: str, request: api.TokenRequest) -> api.NewKey:
    connection, principal = act.connection, act.principal
    person = visibility.find_person(connection, principal, given, lock=True)
    if not (
        visibility.is_open_to(connection, principal, person.id)
        or visibility.in_full(connection, principal, [person.id])
    ):
        raise Problem("forbidden", "This person has left this key's engines. Ask an admin for their link.")
    joined = list(filter(principal.reaches, lapses.renewable(connection, person.id)))
    offered = joined if request.engines is None else request.engines
    _engines(act, offered)
    if not principal.is_admin:  # Its token reaches no engine that it does not list, and is known by those.
        offered = sorted({*offered, *joined} or principal.engines)
    return _token(act, person.id, offered, request.days, principal.as_issuer)


def invitation(act: Act, request: api.InvitationRequest) -> api.NewKey:
    for engine in _engines(act, request.engines):
        if request.access:  # Which a vendor would not heed.
            engine.hosted()
    if roster.with_external_ids(act.connection, act.records, [request.external_id]):
        raise Problem("conflict", "That `external_id` is already registered. Give that person a token instead.")
    details = request.model_dump_json(include=set(issued.Invitee.model_fields), exclude_unset=True).encode()
    fields = {"scopes": [INVITED], "engines": request.engines, "expires_at": now() + timedelta(days=request.days)}
    return issued.add(act, issued.new_secret("vfi"), details, act.principal.as_issuer, **fields)


def accept_invitation(act: Act, person_id: str, sent: api.PersonDetails) -> tuple[issued.Invitee, str]:
    """Uses the invitation up. Gives the details to register, and the new person's token."""
    if sent.external_id or sent.attributes:
        raise Problem("forbidden", "The invitation sets `external_id` and `attributes`. Leave them out.")
    details = issued.use_invitation(act, person_id)
    if details.external_id:  # With a second link, someone who is suspended could erase themselves and start afresh.
        invitations.end_all(act, details.external_id)
    issuer = "registrant" if act.principal.issued_by == "desk" else act.principal.issued_by
    theirs = _token(act, person_id, sorted(act.principal.engines), api.TokenRequest().days, issuer)
    return details.model_copy(update={"name": details.name or sent.name}), theirs.key


def _engines(act: Act, engine_ids: Sequence[str], door_id: str | None = None) -> list[Engine]:
    """No one makes a credential that reaches further than their own."""
    if door_id:
        door = doors.find(act.connection, act.principal, door_id, lock=True)
        if set(engine_ids) - {door.engine_id}:
            raise Problem("invalid_request", f"Door {door.id} is of engine {door.engine_id}. Give the door alone.")
        engine_ids = [door.engine_id]
    if not all(map(act.principal.reaches, engine_ids)):
        raise Problem("forbidden", "This key may not use that engine. An admin can make one that may.")
    return directory.find_all(act.connection, engine_ids)


def _token(act: Act, person_id: str, offered: list[str], days: float, issued_by: Issuer | None) -> api.NewKey:
    fields = {"scopes": [SELF], "engines": offered, "person_id": person_id}
    return issued.add(act, issued.new_secret("vfp"), None, issued_by, expires_at=now() + timedelta(days=days), **fields)
