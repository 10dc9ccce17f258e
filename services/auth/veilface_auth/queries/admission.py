"""Why a person is not let in. Each answer comes from the rule that the gates of workflows/gates.py ask."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.audit.chain import about, stamp
from veilface_auth.consents import grants, holds, lapses
from veilface_auth.gallery import templates
from veilface_auth.model.entries import NO_KEY, Erasure
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person
from veilface_auth.people import access, details, erased, lockouts, photos
from veilface_auth.queries import places, visibility
from veilface_auth.queries.places import Place
from veilface_auth.records import Records
from veilface_auth.storage import tables
from veilface_auth.storage.reading import ids_of, read_first
from veilface_auth.storage.tables import audit, erasures

_LATELY = timedelta(minutes=10)
_ATTEMPTS_READ, _REFUSALS_TOLD, _UNRECOGNISED_READ = 200, 5, 5000
_OPT_IN = "Give them their own link, on which they can opt in"
# What each reason means, and what to do about it.
_WORDS = {
    "no_consent": ("They have never opted in to this engine.", f"{_OPT_IN}."),
    "consent_withdrawn": ("Their consent was withdrawn.", f"{_OPT_IN} again if they wish to."),
    "consent_lapsed": ("Their consent ran out, or went unused for too long.", f"{_OPT_IN} again."),
    "unlisted": (
        "The staff list removed them: it has them as a leaver, or no longer has them.",
        "If that is a mistake, have the list corrected and synced again.",
    ),
    "consent_held": (
        "Their opt-in is held, because their face resembles that of someone who is in the engine already.",
        "Ask a manager to compare the two, and to let them in or refuse them.",
    ),
    "consent_refused": ("An operator refused their opt-in.", "Only a manager can opt them in now."),
    "no_template": ("The engine has no face of theirs to compare with.", "They or a manager must add a photo."),
    "suspended": ("Their access is suspended.", "End the suspension, if its cause is settled."),
    "not_started": ("Their access has not started yet.", "Let them wait, or move its start."),
    "expired": ("Their access has ended.", "Renew it, by setting a later end."),
    "no_rule": (
        "No rule of the door is about someone with their attributes.",
        "Ask a manager to correct their attributes, or to add a rule.",
    ),
    "outside_hours": (
        "The door's rules do not let them in on this day at this hour.",
        "Let them come within their hours, or ask a manager to change the rules.",
    ),
    "locked_out": (
        "Too many verifications of them have failed, so verify is refused for a while. Identify is not.",
        "Check who they are and end the lock-out, or let them wait for its end.",
    ),
    "no_match": (
        "Their card or id was given with a face that did not match.",
        "Have them face the camera in good light. If it goes on, they need a newer photo.",
    ),
    "door_failed": (
        "They were granted, but the order to open the door failed.",
        "Let them in another way, and have the door's relay or broker checked.",
    ),
}


def explain(
    connection: Connection, records: Records, principal: Principal, place: Place, given: str
) -> tuple[api.Admission, list[str]]:
    """With the kept photos that the engine knows them by, under the caller's ids, for edge to judge."""
    person, engine = visibility.find_person(connection, principal, given), place.engine
    enrolled = set(templates.of_person(connection, engine.id, person.id).values())
    obstacles = list(_obstacles(connection, records, place, person, has_template=bool(enrolled)))
    admission = api.Admission(
        person=places.visitors(connection, records, principal, place, [person.id])[person.id],
        engine=engine.id,
        door=place.door.id if place.door else None,
        allowed=not obstacles,
        obstacles=obstacles,
        warnings=[],
        refused=_refused(connection, place, person.id),
        unrecognised=_unrecognised(connection, place),
    )
    hide, is_open = principal.pseudonyms_in([engine.id]).hide, visibility.is_open_to(connection, principal, person.id)
    return admission, [hide(each) for each in photos.kept(connection, person.id) if is_open and each in enrolled]


def _obstacles(
    connection: Connection, records: Records, place: Place, person: Person, *, has_template: bool
) -> Iterator[api.Obstacle]:
    engine, moment = place.engine, now()
    has_consent = grants.find(connection, person.id, engine.id, grants.in_force())
    allowed = access.find(connection, person.id, engine.id)
    if allowed.is_closed and (allowed.ends_at == allowed.left_at or not has_consent):
        yield _obstacle("unlisted", allowed.left_at)
        return  # The advice for any other obstacle would be a way to readmit a leaver.
    if not has_consent:
        yield _without_consent(connection, person.id, engine.id)
    elif not has_template:
        yield _obstacle("no_template")
    # A suspension hides the dates, which would refuse them next.
    for each in (allowed, allowed.model_copy(update={"suspended": False}))[: 1 + allowed.suspended]:
        if reason := each.refuses(moment):
            yield _obstacle(reason, {"expired": each.ends_at, "not_started": each.starts_at}.get(reason))
    if place.door and (refusal := place.door.refuses(details.read(records, person).attributes, moment)):
        yield _obstacle(refusal)
    try:
        lockouts.require_none(connection, engine, person.id)
    except Problem as problem:
        yield _obstacle("locked_out", moment + timedelta(seconds=problem.retry_after or 0))


def _without_consent(connection: Connection, person_id: str, engine_id: str) -> api.Obstacle:
    if (hold := holds.find(connection, person_id, engine_id)) and hold.state != "withdrawn":
        return _obstacle("consent_held" if hold.state == "waiting" else "consent_refused")
    if consent := grants.find(connection, person_id, engine_id):
        return _obstacle("consent_lapsed", consent.expires_at)
    leavings = select(erasures).where(erased.of(person_id, f"engine {engine_id}"))
    left = read_first(connection, Erasure, leavings.order_by(erasures.c.requested_at.desc()).limit(1))
    if left and left.requested_by != NO_KEY:
        return _obstacle("consent_withdrawn", left.requested_at)
    lapsed_at = connection.scalar(select(tables.lapses.c.lapsed_at).where(lapses.this(person_id, engine_id)))
    if lapsed_at := lapsed_at or (left and left.requested_at):
        return _obstacle("consent_lapsed", lapsed_at)
    return _obstacle("no_consent")


def _refused(connection: Connection, place: Place, person_id: str) -> list[api.RefusedAttempt]:
    theirs = select(audit.c.sequence).where(about(connection, [person_id])).order_by(audit.c.sequence.desc())
    # In a subquery, or SQLite would walk all the engine's entries.
    latest = audit.c.sequence.in_(theirs.limit(_ATTEMPTS_READ).correlate(None))
    query = select(audit).where(latest, audit.c.action == "decision", *place.entries())
    rows = connection.execute(query.order_by(audit.c.sequence.desc())).all()
    failures = audit.c.reference.in_([row.reference for row in rows]), audit.c.action == "door.failed"
    failed, refused = ids_of(connection, audit.c.reference, *failures), []
    for row in rows:
        detail = json.loads(row.detail)
        reason = "door_failed" if row.reference in failed else detail.get("reason") or detail["outcome"]
        if reason in _WORDS:
            told = _obstacle(reason, datetime.fromisoformat(row.at))
            refused.append(api.RefusedAttempt(**dict(told), door=detail.get("door")))
    return refused[:_REFUSALS_TOLD]


def _unrecognised(connection: Connection, place: Place) -> Counter[str]:
    # As an expression, or SQLite might take the index by person.
    nameless = audit.c.action == "decision", (audit.c.person_id + "").is_(None)
    query = select(audit.c.detail).where(*place.entries(stamp(now() - _LATELY)), *nameless).limit(_UNRECOGNISED_READ)
    return Counter(json.loads(detail)["outcome"] for detail in connection.scalars(query))


def _obstacle(reason: str, at: datetime | None = None) -> api.Obstacle:
    detail, advice = _WORDS[reason]
    return api.Obstacle(reason=reason, detail=detail, advice=advice, at=at)
