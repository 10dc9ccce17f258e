"""Making credentials, each for engines that exist."""

from datetime import timedelta

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.consents import lapses
from veilface_auth.credentials import cameras, issued
from veilface_auth.engines import directory
from veilface_auth.model.principal import INVITED, SELF
from veilface_auth.people import roster
from veilface_auth.queries import visibility


def key(act: Act, request: api.KeyRequest) -> api.NewKey:
    directory.find_all(act.connection, request.engines)
    return issued.add(act, issued.new_secret(), **request.model_dump())


def camera(act: Act, request: api.CameraRequest) -> api.NewCamera:
    directory.watchable(directory.find(act.connection, request.engine))
    return cameras.add(act, request)


def token(act: Act, given: str, request: api.TokenRequest) -> api.NewKey:
    person = visibility.find_person(act.connection, act.principal, given, lock=True)
    offered = lapses.renewable(act.connection, person.id) if request.engines is None else request.engines
    directory.find_all(act.connection, offered)
    return _token(act, person.id, offered, request.days)


def invitation(act: Act, request: api.InvitationRequest) -> api.NewKey:
    directory.find_all(act.connection, request.engines)
    if roster.with_external_ids(act.connection, act.records, [request.external_id]):
        raise Problem("conflict", "That `external_id` is already registered. Give that person a token instead.")
    details = request.model_dump_json(include=set(api.PersonDetails.model_fields)).encode()
    fields = {"scopes": [INVITED], "engines": request.engines, "expires_at": now() + timedelta(days=request.days)}
    return issued.add(act, issued.new_secret("vfi"), details, **fields)


def accept_invitation(act: Act, person_id: str, sent: api.PersonDetails) -> tuple[api.PersonDetails, str]:
    """Uses the invitation up. Gives the details to register, and the new person's token."""
    if sent.external_id or sent.attributes:
        raise Problem("forbidden", "The invitation sets `external_id` and `attributes`. Leave them out.")
    details = issued.use_invitation(act, person_id)
    theirs = _token(act, person_id, sorted(act.principal.engines), api.TokenRequest().days)
    return details.model_copy(update={"name": details.name or sent.name}), theirs.key


def _token(act: Act, person_id: str, offered: list[str], days: float) -> api.NewKey:
    fields = {"scopes": [SELF], "engines": offered, "person_id": person_id}
    return issued.add(act, issued.new_secret("vfp"), None, expires_at=now() + timedelta(days=days), **fields)
