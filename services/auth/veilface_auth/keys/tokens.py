"""People's own tokens, and the invitations by which they register themselves. Only an admin makes either."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.encryption.records import Records
from veilface_auth.engines.service import find_engines
from veilface_auth.keys import service
from veilface_auth.keys.principal import INVITED, SELF, Principal
from veilface_auth.people.service import engines_to_renew, find_person, with_external_ids
from veilface_auth.storage.tables import api_keys


def for_person(connection: Connection, principal: Principal, person_id: str, request: api.TokenRequest) -> api.NewKey:
    person = find_person(connection, principal, person_id, lock=True)
    offered = engines_to_renew(connection, person.id) if request.engines is None else request.engines
    find_engines(connection, offered)
    return _token(connection, principal, person.id, offered, request.days)


def invite(
    connection: Connection, records: Records, principal: Principal, request: api.InvitationRequest
) -> api.NewKey:
    find_engines(connection, request.engines)
    if request.external_id and with_external_ids(connection, records, [request.external_id]):
        raise Problem("conflict", "That `external_id` is already registered. Give that person a token instead.")
    fields = {"scopes": [INVITED], "engines": request.engines, "expires_at": now() + timedelta(days=request.days)}
    key = service.issue(connection, principal, "vfi", **fields)
    details = request.model_dump_json(include=set(api.PersonDetails.model_fields)).encode()
    sealed = records.writing_key(connection).seal(details, f"key {key.id}")
    connection.execute(api_keys.update().where(api_keys.c.id == key.id).values(sealed=sealed))
    return key


def accept(
    connection: Connection, records: Records, invited: Principal, person_id: str, sent: api.PersonDetails
) -> tuple[api.PersonDetails, str]:
    """Uses the invitation up. Gives the details to register, and the new person's token."""
    if sent.external_id or sent.attributes:
        raise Problem("forbidden", "The invitation sets `external_id` and `attributes`. Leave them out.")
    this = api_keys.c.id == invited.key_id
    sealed = connection.scalar(select(api_keys.c.sealed).where(this).with_for_update())
    if sealed is None or not service.end(connection, invited, invited.key_id):
        raise Problem("unauthorized", "This invitation has been used. Ask an admin for a new one.")
    connection.execute(api_keys.update().where(this).values(person_id=person_id))
    details = api.PersonDetails.model_validate_json(records.open(sealed, f"key {invited.key_id}"))
    token = _token(connection, invited, person_id, sorted(invited.engines), api.TokenRequest().days)
    return details.model_copy(update={"name": details.name or sent.name}), token.key


def forget_expired(connection: Connection) -> None:
    connection.execute(
        api_keys.update().where(api_keys.c.expires_at < now(), api_keys.c.sealed.is_not(None)).values(sealed=None)
    )


def _token(
    connection: Connection, principal: Principal, person_id: str, offered: Sequence[str], days: float
) -> api.NewKey:
    fields = {"scopes": [SELF], "engines": list(offered), "person_id": person_id}
    return service.issue(connection, principal, "vfp", expires_at=now() + timedelta(days=days), **fields)
