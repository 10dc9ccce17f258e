"""Identify and verify: judge liveness, search, pass what was found through the gates, audit, and open the door."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from prometheus_client import Counter
from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem, key_changed
from veilface.runtime.ids import new_id, now
from veilface.runtime.timing import Stopwatch
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.doors.directory import find as find_door
from veilface_auth.engines import accuracy, directory
from veilface_auth.events import outbox
from veilface_auth.gallery import layout, state, templates
from veilface_auth.gallery.blocks import Gone
from veilface_auth.gallery.search import Candidate, Probe
from veilface_auth.liveness import verdicts
from veilface_auth.liveness.verdicts import Evidence
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import EVERYTHING, Consent
from veilface_auth.people import access, details, lockouts, roster
from veilface_auth.queries import people, visibility
from veilface_auth.workflows import doors, gates
from veilface_auth.workflows.gates import Case, Member
from veilface_auth.workflows.parts import Parts

_TRIES = 3
_decisions = Counter("veilface_decisions", "Decisions that were given", ["engine", "outcome"])


@dataclass(frozen=True)
class Attempt:
    engine_id: str
    probe: Probe
    evidence: Evidence
    # For 1:1.
    claim: api.Claim | None = None
    door_id: str | None = None
    # When its frames reached edge.
    made_at: datetime = field(default_factory=now)
    # Whom a camera has let in, and still sees. It searches again when they turn their head.
    admitted: frozenset[str] = frozenset()


def decide(parts: Parts, principal: Principal, attempt: Attempt, stopwatch: Stopwatch) -> api.Decision:
    case, decision = _settle(parts, principal, attempt, stopwatch)
    _decisions.labels(attempt.engine_id, decision.outcome).inc()
    if case.liveness.may_go_on:
        raise verdicts.challenge_required()
    if case.door and decision.access == "granted" and decision.person and decision.person.id not in attempt.admitted:
        with stopwatch.stage("open"):
            errors = doors.order(parts, principal, case.door, decision.id, attempt.made_at)
        decision.opened = None if errors is None else not errors
    if attempt.claim and attempt.claim.sign:
        decision.engine, decision.at = attempt.engine_id, now()
        decision.signature = parts.keyvault.sign(decision.model_dump_json(exclude={"face"}), "decision")
    return decision


def unlock(act: Act, engine_id: str, given: str) -> None:
    person_id = visibility.find_member(act.connection, directory.find(act.connection, engine_id), given)
    lockouts.end(act.connection, engine_id, person_id)
    act.audit("person.unlocked", engine=engine_id, person_id=person_id)


def _settle(parts: Parts, principal: Principal, attempt: Attempt, stopwatch: Stopwatch) -> tuple[Case, api.Decision]:
    expired: list[int] = []
    for _ in range(_TRIES):
        try:
            case, found = _search(parts, principal, attempt, expired, stopwatch)
            with stopwatch.stage("record"), parts.acting(principal) as act:
                candidates = _with_consents(act.connection, case.engine, found)
                door = find_door(act.connection, principal, attempt.door_id) if attempt.door_id else None
                if door and door.engine_id != case.engine.id:  # It was deleted and made again.
                    raise key_changed()
                case = replace(case, door=door, candidates=candidates, member=_member(act, candidates))
                return case, _judge(act, attempt, case)
        except Gone:  # To end their consents is upkeep's work, however many there are, and no door waits for it.
            with parts.database.read() as connection:
                expired = layout.overdue(connection, attempt.engine_id)
    raise Gone


def _search(
    parts: Parts, principal: Principal, attempt: Attempt, expired: Sequence[int], stopwatch: Stopwatch
) -> tuple[Case, list[Candidate]]:
    """An attempt that is not live looks no one up."""
    claimed = only = None
    with parts.database.read() as connection:
        engine = directory.searchable(directory.find(connection, attempt.engine_id), one_to_many=attempt.claim is None)
        liveness = verdicts.reach(connection, principal.key_id, [engine], attempt.evidence)
        if attempt.claim is not None and not liveness.failed:
            try:
                claimed = visibility.find_claimed(connection, parts.records, engine, attempt.claim)
                lockouts.require_none(connection, engine, claimed)
            except Problem as problem:  # At a door, a card that is of no use is an attempt like any other.
                if attempt.door_id and problem.code in ("not_found", "rate_limited"):
                    return Case(engine, liveness, claimed, barred="locked_out" if claimed else "no_consent"), []
                raise
            only = list(templates.of_person(connection, engine.id, claimed))
        if liveness.owes_challenge and not grants.has_exempt(connection, engine.id, claimed):
            raise verdicts.challenge_required()
    case = Case(engine, liveness, claimed)
    if liveness.failed:
        return case, []
    threshold = accuracy.threshold_of(engine, None if only is None else len(only))
    return case, parts.searcher.search(engine, attempt.probe, threshold.distance, only, stopwatch, but_for=expired)


def _with_consents(
    connection: Connection, engine: Hosted, found: Sequence[Candidate]
) -> list[tuple[Candidate, Consent | None]]:
    if not found:
        return []
    owners = people.owners(connection, engine.id, [candidate.serial for candidate in found])
    # After the owners are read: a move to another model gives the same serials to other people.
    if state.read(connection, engine.id).key_id != engine.key_id:
        raise key_changed()
    return [(candidate, owners.get(candidate.serial)) for candidate in found]


def _member(act: Act, candidates: Sequence[tuple[Candidate, Consent | None]]) -> Member | None:
    nearest, consent = candidates[0] if candidates else (None, None)
    if not (nearest and consent and nearest.within_threshold):
        return None
    if (person := roster.find(act.connection, consent.person_id)) is None:
        raise Gone
    return Member(consent, details.read(act.records, person), access.find(act.connection, person.id, consent.engine_id))


def _judge(act: Act, attempt: Attempt, case: Case) -> api.Decision:
    reason, engine = gates.refusal(case), case.engine
    member = None if reason in gates.UNKNOWN else case.member
    decision = api.Decision(
        id=new_id(),
        outcome="match" if reason is None else "denied" if member else "no_match" if case.barred else reason,
        liveness=case.liveness.word,
        reason=reason if member else None,
        reference=attempt.claim.reference if attempt.claim else None,
    )
    if case.door:
        decision.door, decision.reason = case.door.id, reason or "allowed"
        decision.access = "denied" if reason else "granted"
    verdicts.settle(act, case.liveness, admitted=reason is None)
    # Under the consent's lock, so that it cannot end between the gates and the answer.
    if member and not grants.change(act.connection, member.consent.person_id, engine.id, last_used_at=now()):
        raise Gone
    if member and reason is None:
        decision.person = _told(act.principal, engine, member)
        decision.distance = case.candidates[0][0].distance if act.principal.has("distances") else None
    if case.claimed and not case.barred:
        lockouts.count(act, engine, case.claimed, matched=member is not None)
    _record(act, case, decision, member.consent.person_id if member else case.claimed, attempt.claim is not None)
    return decision


def _told(principal: Principal, engine: Hosted, member: Member) -> api.MatchedPerson:
    release = EVERYTHING if principal.is_admin else details.allowed(member.consent, engine)
    shown = principal.pseudonyms_in([engine.id]).hide(member.consent.person_id)
    return api.MatchedPerson(id=shown, **dict(details.released(member.details, release)))


def _record(act: Act, case: Case, decision: api.Decision, person_id: str | None, is_verify: bool) -> None:
    facts = decision.model_dump(include={"outcome", "liveness", "door", "access", "reason"})
    facts |= {"kind": "verify" if is_verify else "identify"}
    outbox.announce_decision(act, case.engine, person_id, facts | decision.model_dump(include={"id", "reference"}))
    notes = {"check": case.liveness.failed, "caller_reference": decision.reference}
    # So that a person can be shown who was told what.
    notes["told"] = " ".join(details.given(decision.person) or ["id"]) if decision.person else None
    facts |= {name: note for name, note in notes.items() if note}
    act.audit("decision", engine=case.engine.id, person_id=person_id, reference=decision.id, **facts)
