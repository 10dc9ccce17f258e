"""What one row of a staff list calls for. Nothing here reads or writes, so a dry run and a real one cannot differ."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from veilface import api
from veilface_auth.credentials.issued import Invitee
from veilface_auth.model.rows import Access
from veilface_auth.people import access
from veilface_auth.queries.roll import Found, Known, state_of

_DETAILS = tuple(api.PersonDetails.model_fields)

_TAKEN = "This id is registered to someone whom this key may not know by it. Ask an admin, or give the ids a prefix."
_OUT_OF_REACH = (
    "This id belongs to someone whom this key may not know by it, so they may still be let in. "
    "Ask an admin to sync this row, or give the ids a prefix."
)
_MERGED = "This id was dropped when two records of one person were merged. List them under the id that was kept."
_DECLINED = "They were offered this engine, and did not choose it. If they agree now, send them their link."
_SEVERAL = "Several people have this id, in other case or with leading zeros. Write it as one of them has it."
_OTHER_NAME = "This id is registered under another name. Correct one of the two, or give this list's ids a prefix."
_ERASED = "This person was erased, so a list does not bring them back. If they ask to return, invite them by hand."
_OPTED_OUT = (
    "Their consent has ended, and no list can renew it. If they agree again, send them their link or opt them in."
)
_REFUSED = "An operator did not accept their registration for this engine."
_NOT_OPEN = "They have left this key's engines, so only they or an admin can opt them in again."
_NO_PHOTO = "They are registered, but no photo was kept with which to add them to this engine. Add one."
_NOT_YOURS = "Their details were left alone, as they are not this key's to change. Ask an admin."
_DATES = "Their access would end before it starts. Give both dates in the list, or set the end by hand."
_TOO_LARGE = f"With those that they have, their attributes would pass {api.MAX_ATTRIBUTE_BYTES:,} bytes."
_SUSPENDED = "They are suspended, which no list ends."


class _Conflict(Exception):
    """The row changes nothing."""


@dataclass(repr=False)
class Step:
    result: api.Synced
    person_id: str | None = None
    details: api.PersonDetails | None = None
    access: Access | None = None
    withdraws: bool = False
    # The one that is withdrawn, unless that is a hold.
    consent: api.Consent | None = None
    # A new invitation's key, and what it holds.
    invites: tuple[str, Invitee] | None = None
    # By the invitation's id.
    amends: dict[str, Invitee] = field(default_factory=dict)
    revokes: list[str] = field(default_factory=list)


def plan(row: api.SyncRow, found: Found, engine_id: str, moment: datetime) -> Step:
    try:
        known = _choose(row, found, engine_id)
        if row.has_left:
            step = _leaver(row, known, engine_id, moment)
        elif known:
            step = _registered(row, known, engine_id)
        elif found.is_taken:
            raise _Conflict(_TAKEN)
        else:
            step = _joiner(row, found, moment)
    except _Conflict as conflict:
        return Step(api.Synced(external_id=row.external_id, state="conflict", detail=str(conflict)))
    if known or row.has_left:
        step.revokes = [invitation.id for invitation in found.invitations]
    if row.has_left and (cause := _still_open(row, found, known)):
        step.result.state, step.result.detail = "conflict", cause
    deeds = {"invited": step.invites, "withdrawn": step.withdraws, "revoked": step.revokes}
    step.result.done += [deed for deed in deeds if deeds[deed]]
    return step


def _choose(row: api.SyncRow, found: Found, engine_id: str) -> Known | None:
    """Two lists may each have a 1001, so outside the engine an id counts only with the name."""
    exact = [known for known in found.known if known.told.external_id == row.external_id]
    here = [
        known for known in found.known if state_of(known.told, engine_id) != "out" or (row.has_left and known.was_in)
    ]
    named = [known for known in found.known if _may_be_one(row.name, known.told.name)]
    for candidates in ([known for known in exact if known in here], here, [k for k in exact if k in named], named):
        if len(candidates) > 1:
            raise _Conflict(_SEVERAL)
        if candidates:
            return candidates[0]
    if exact and not row.has_left:
        raise _Conflict(_OTHER_NAME)
    return None


def _still_open(row: api.SyncRow, found: Found, known: Known | None) -> str | None:
    """Why a leaver may be let in even after this row."""
    if found.has_hidden_invitation or (known is None and found.is_out_of_reach):
        return _OUT_OF_REACH
    if known is None and any(each.told.external_id == row.external_id for each in found.known):
        return _OTHER_NAME
    return _MERGED if known is None and found.was_merged else None


def _may_be_one(listed: str | None, registered: str | None) -> bool:
    """In any order, case or accents, and with or without middle names."""
    fewer, more = sorted((_words(listed), _words(registered)), key=len)
    return fewer <= more


def _words(name: str | None) -> set[str]:
    letters = unicodedata.normalize("NFKD", (name or "").casefold())
    return set(re.findall(r"\w+", "".join(letter for letter in letters if not unicodedata.combining(letter))))


def _leaver(row: api.SyncRow, known: Known | None, engine_id: str, moment: datetime) -> Step:
    """Their access is closed too, or their own link could opt them in again."""
    if known is None:
        return Step(api.Synced(external_id=row.external_id, state="left"))
    step, given = _about(known, "left"), known.access
    step.withdraws = state_of(known.told, engine_id) != "out"
    step.consent = next((each for each in known.told.consents if each.engine == engine_id), None)
    if step.withdraws or not given.is_closed:
        left_at, end = moment if step.withdraws else given.left_at or moment, given.reopened().ends_at
        closed = {"ends_at": min(end or left_at, left_at), "left_at": left_at, "earlier_end": end}
        step.access = given.model_copy(update=closed)
        step.result.done += [] if step.withdraws else ["closed"]
    return step


def _registered(row: api.SyncRow, known: Known, engine_id: str) -> Step:
    told, before = known.told, known.access
    step = _about(known, state_of(told, engine_id))
    result = step.result
    if result.state == "out":
        if engine_id in told.refused:
            result.state, result.detail = "refused", _REFUSED
        elif known.has_declined:
            result.state, result.detail = "declined", _DECLINED
        elif known.has_opted_out:
            result.state, result.detail = "withdrawn", _OPTED_OUT
        elif not known.may_opt_in:
            raise _Conflict(_NOT_OPEN)
        elif not known.has_kept_photo:
            raise _Conflict(_NO_PHOTO)
        else:
            result.state = "addable"
        if result.state != "addable" and not (known.was_in or before.left_at):
            return step
    if result.state in ("member", "held", "addable"):
        present = api.PersonDetails.model_construct(**{name: getattr(told, name) for name in _DETAILS})
        details, changes = _corrected(present, row)
        if changes and known.may_correct:
            step.details, result.changes = details, changes
        elif changes:
            result.detail = _NOT_YOURS
    reopened = before.reopened()
    after = access.amended(reopened, row.access) if row.access else reopened
    if after != before:
        _require_order(after.starts_at if after.starts_at != before.starts_at else None, after.ends_at)
        step.access = after
        result.changes += _differences(*(access.told(each) for each in (before, after)))
    if after.suspended and not (row.access and row.access.suspended):
        result.detail = result.detail or _SUSPENDED
    result.done += ["updated"] * bool(result.changes)
    return step


def _joiner(row: api.SyncRow, found: Found, moment: datetime) -> Step:
    result = api.Synced(external_id=row.external_id, state="new")
    step, invitations = Step(result), found.invitations
    if found.was_erased:  # One that an operator made by hand is meant.
        step.revokes = [each.id for each in invitations if each.label == api.SYNC_LABEL]
        invitations = [each for each in invitations if each.id not in step.revokes]
    for invitation in invitations:
        result.state, result.expires_at = "invited", invitation.expires_at
        result.external_id = invitation.invitee.external_id or row.external_id
        invitee, changes = _invitee(invitation.invitee, row)
        if changes:
            step.amends[invitation.id], result.changes, result.done = invitee, changes, ["updated"]
    if invitations:
        return step
    if found.was_merged:
        result.state, result.detail, result.person_id = "conflict", _MERGED, found.heir.told.id if found.heir else None
    elif found.was_erased:
        result.state, result.detail = "erased", _ERASED
    elif row.access and row.access.until and row.access.until <= moment:
        result.state = "expired"
    elif row.invitation:
        result.state = "invited"
        step.invites = row.invitation, _invitee(Invitee(external_id=row.external_id), row)[0]
    return step


def _invitee(before: Invitee, row: api.SyncRow) -> tuple[Invitee, list[api.SyncChange]]:
    details, changes = _corrected(before, row)
    given = before.access.model_dump(exclude_unset=True) if before.access else {}
    wanted = given | (row.access.model_dump(exclude_unset=True) if row.access else {})
    _require_order(wanted.get("from"), wanted.get("until"))
    changes += _differences(given, wanted)
    return Invitee(**{name: getattr(details, name) for name in _DETAILS}, access=wanted or None), changes


def _corrected(before: api.PersonDetails, row: api.SyncRow) -> tuple[api.PersonDetails, list[api.SyncChange]]:
    # Doors' rules take `Team` and `team` for one attribute.
    spelt = {key.casefold(): key for key in before.attributes if key not in row.attributes}
    sent = {
        key if key in before.attributes else spelt.get(key.casefold(), key): value
        for key, value in row.attributes.items()
    }
    removed = {key for key, value in sent.items() if value is None}
    attributes = {key: value for key, value in (before.attributes | sent).items() if key not in removed}
    try:
        api.storable(attributes)
    except ValueError:
        raise _Conflict(_TOO_LARGE) from None
    after = before.model_copy(update={"name": row.name or before.name, "attributes": attributes})
    return after, _differences(_flat(before), _flat(after))


def _flat(details: api.PersonDetails) -> dict[str, JsonValue]:
    return {"name": details.name} | {f"attributes.{key}": value for key, value in details.attributes.items()}


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> list[api.SyncChange]:
    return [
        api.SyncChange(
            field=name, before=to_jsonable_python(before.get(name)), after=to_jsonable_python(after.get(name))
        )
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _require_order(start: datetime | None, end: datetime | None) -> None:
    if start and end and end <= start:
        raise _Conflict(_DATES)


def _about(known: Known, state: str) -> Step:
    return Step(api.Synced(external_id=known.told.external_id, state=state, person_id=known.told.id), known.id)
