"""Making and changing doors, and opening them."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from prometheus_client import Counter

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import new_id, now
from veilface_auth.acts import Act
from veilface_auth.credentials import issued
from veilface_auth.doors import directory as doors
from veilface_auth.doors import territory
from veilface_auth.engines import directory as engines
from veilface_auth.model.door import Door, Wiring
from veilface_auth.model.principal import Principal
from veilface_auth.outbound.webhooks import new_secret
from veilface_auth.records import Records
from veilface_auth.storage.replies import Idempotent
from veilface_auth.workflows.parts import Parts

log = logging.getLogger(__name__)

# From the frames' arrival. After that, the person may have gone.
_STALE = timedelta(seconds=8)
_orders = Counter("veilface_door_orders", "Orders to open a door", ["door", "result"])


def create(parts: Parts, principal: Principal, attempt: Idempotent[api.Door], request: api.DoorRequest) -> api.Door:
    _check(parts, principal, request.engine, request.actions)
    door = Door(**dict(request), engine_id=request.engine, sealed=None, created_at=now())
    wiring = Wiring(actions=request.actions, secret=new_secret())

    def add(act: Act) -> api.Door:
        engines.find(act.connection, request.engine, lock=True).hosted()
        saved = doors.save(act, door, wiring, is_new=True)
        act.audit("door.created", engine=door.engine_id, door=door.id)
        return describe(act.records, principal, saved).model_copy(update={"secret": wiring.secret})

    made = parts.once(principal, attempt, add)
    return made.model_copy(update={"warnings": [*made.warnings, *parts.orders.announce(door, wiring)]})


def change(parts: Parts, principal: Principal, door_id: str, request: api.DoorChange) -> api.Door:
    with parts.database.read() as connection:
        seen = doors.find(connection, principal, door_id)
    before = doors.wiring(parts.records, seen) if seen.sealed else Wiring(actions=[], secret=new_secret())
    kept = {_shown(action).model_dump_json(): action for action in before.actions}
    actions = request.actions if "actions" in request.model_fields_set else before.actions
    actions = [kept.get(action.model_dump_json(), action) for action in actions]
    _check(parts, principal, seen.engine_id, [action for action in actions if action not in before.actions])
    wiring = Wiring(actions=actions, secret=new_secret() if request.new_secret else before.secret)
    with parts.acting(principal) as act:
        if (door := doors.find(act.connection, principal, door_id, lock=True)).sealed != seen.sealed:
            raise Problem("conflict", "The door was changed during this request. Read it, and send yours again.")
        settings = {name: getattr(request, name) for name in request.model_fields_set & {"label", "timezone", "rules"}}
        settings |= {"last_error": None} if actions != before.actions else {}
        door = doors.save(act, door.model_copy(update=settings), wiring)
        act.audit(
            "door.changed", engine=door.engine_id, door=door.id, changed=" ".join(sorted(request.model_fields_set))
        )
    shown = describe(parts.records, principal, door)
    if actions != before.actions or door.label != seen.label:
        shown.warnings += parts.orders.withdraw(door, before, actions) + parts.orders.announce(door, wiring)
    return shown.model_copy(update={"secret": wiring.secret if request.new_secret or not seen.sealed else None})


def delete(parts: Parts, principal: Principal, door_id: str) -> None:
    with parts.acting(principal) as act:
        remove(act, door := doors.find(act.connection, principal, door_id, lock=True))
    withdraw(parts, door)


def withdraw(parts: Parts, door: Door) -> None:
    """From Home Assistant, once the door is gone."""
    with suppress(Problem):
        for error in parts.orders.withdraw(door, doors.wiring(parts.records, door)):
            log.warning("door %s was deleted: %s", door.id, error)


def remove(act: Act, door: Door) -> None:
    """Its keys go with it, or they would work at the next door of that name."""
    for key_id in issued.at_door(act.connection, door.id):
        issued.end(act, key_id)
    doors.remove(act.connection, door.id)
    act.audit("door.deleted", engine=door.engine_id, door=door.id)


def describe(records: Records, principal: Principal, door: Door) -> api.Door:
    """One whose actions do not open must still be listed."""
    shown = api.Door(**dict(door), engine=door.engine_id, actions=None, warnings=doors.faults(door))
    try:
        if principal.has("manage") and door.sealed:
            shown.actions = [_shown(action) for action in doors.wiring(records, door).actions]
            shown.warnings += [] if shown.actions else ["It has no action, so it decides but opens nothing."]
    except Problem as problem:
        shown.warnings.append(problem.detail)
    return shown


def open_by_hand(parts: Parts, principal: Principal, door_id: str) -> api.Opening:
    asked_at, order_id = now(), new_id()
    with parts.acting(principal) as act:
        door = doors.find(act.connection, principal, door_id)
        if not doors.wiring(act.records, door).actions:
            raise Problem("conflict", f"Door {door.id} has no action. Give it one first.")
        act.audit("door.opened_by_hand", engine=door.engine_id, reference=order_id, door=door.id)
    errors = order(parts, principal, door, order_id, asked_at) or []
    return api.Opening(id=order_id, opened=not errors, errors=errors)


def order(parts: Parts, principal: Principal, door: Door, order_id: str, asked_at: datetime) -> list[str] | None:
    """Only once the grant is in the audit log. Gives what went wrong, or None for a door with no action."""
    try:
        if not (wiring := doors.wiring(parts.records, door)).actions:
            return None
        is_stale = now() - asked_at > _STALE
        errors = ["The decision took too long."] if is_stale else parts.orders.send(door, wiring, order_id)
    except Problem as problem:
        errors = [problem.detail]
    _orders.labels(door.id, "failed" if errors else "delivered").inc()
    if error := " ".join(errors):
        log.warning("door %s was not opened: %s", door.id, error)
    if error or door.last_error:
        with suppress(Problem), parts.acting(principal) as act:  # The person is still to be told.
            doors.note_order(act.connection, door, error or None)
            if error:
                act.audit("door.failed", engine=door.engine_id, reference=order_id, door=door.id, error=error)
    return errors


def require_own(parts: Parts, principal: Principal, urls: Sequence[str]) -> None:
    """For any address that a tenant gives, a webhook's too."""
    with parts.database.read() as connection:
        taken = territory.others_addresses(connection, parts.records, principal)
    territory.require_own(parts.orders, principal, urls, taken)


def _check(parts: Parts, principal: Principal, engine_id: str, actions: Sequence[api.Action]) -> None:
    for action in actions:
        parts.orders.check(action)
        territory.require_own_topic(principal, engine_id, action)
    require_own(parts, principal, urls := [action.url for action in actions if action.url])
    with parts.database.read() as connection:
        territory.require_no_webhook(connection, parts.orders, principal, engine_id, urls)


def _shown(action: api.Action) -> api.Action:
    return action.model_copy(update={"password": None})
