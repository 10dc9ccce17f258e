"""Making some of an engine's people agree with rows of a staff list, in one transaction."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from veilface import api
from veilface.api.syncing import identity
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.credentials import invitations, issued
from veilface_auth.engines import directory
from veilface_auth.model.engine import Engine
from veilface_auth.model.entries import Erasure
from veilface_auth.model.principal import Principal
from veilface_auth.people import access, roster
from veilface_auth.queries import roll
from veilface_auth.workflows import amend, leavers
from veilface_auth.workflows.parts import Parts
from veilface_auth.workflows.sync_plan import Step, plan

_SYNC_LOCK = 0x73796E63  # "sync"


def sync(parts: Parts, principal: Principal, engine_id: str, request: api.SyncRequest) -> api.SyncResult:
    if request.dry_run:
        with parts.database.read() as connection:
            steps = _plan(Act(connection, principal, parts.records), engine_id, request, now())
    else:
        with parts.acting(principal) as act:
            if act.connection.dialect.name == "postgresql":  # Or two runs at once could each invite one person.
                act.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SYNC_LOCK})")
            steps = _plan(act, engine_id, request, moment := now())
            _change_people(act, engine_id, steps, moment)
            _change_invitations(act, engine_id, steps, moment + timedelta(days=request.days))
    return api.SyncResult(items=[step.result for step in steps])


def _plan(act: Act, engine_id: str, request: api.SyncRequest, moment: datetime) -> list[Step]:
    directory.find(act.connection, engine_id).hosted()
    found = roll.look_up(act, engine_id, request.rows, lock=not request.dry_run)
    steps = [plan(row, each, engine_id, moment) for row, each in zip(request.rows, found, strict=True)]
    for row, each, step in zip(request.rows, found, steps, strict=True):
        # The reply that first said so may have been lost.
        made = row.invitation and each.invitations and issued.find(act.connection, row.invitation)
        if made and step.result.state == "invited" and made.id in (invitation.id for invitation in each.invitations):
            step.result.done.append("invited")
    # Without a person, any spelling stands for the same one.
    meant = Counter(step.person_id or identity(step.result.external_id) for step in steps)
    if max(meant.values()) > 1:
        raise Problem(
            "invalid_request", "Two rows have one `external_id`, perhaps in other case or with leading zeros."
        )
    return steps


def _change_people(act: Act, engine_id: str, steps: Sequence[Step], moment: datetime) -> None:
    engine = directory.find(act.connection, engine_id, lock=True).hosted()
    corrected, leaving = {}, []
    for step in steps:
        if step.person_id and step.withdraws:
            about = {"person_id": step.person_id, "target": f"engine {engine_id}", "subject": step.result.person_id}
            # Only a withdrawal of the leaver's `left_at` can be undone by a list, which would widen narrower terms.
            at = moment + timedelta(microseconds=0 if _is_usual(step.consent, engine) else 1)
            leaving.append(Erasure(**about, requested_by=act.principal.key_id, requested_at=at))
        if step.person_id and step.details:
            corrected[step.person_id] = step.details
            act.audit("person.changed", person_id=step.person_id, changed=_changed(step, {"name", "attributes"}))
    roster.rewrite(act.connection, act.records, corrected)
    leavers.withdraw(act, engine, leaving)
    amend.claim(act, corrected)
    access.store(act, engine_id, [step.access for step in steps if step.access])


def _is_usual(consent: api.Consent | None, engine: Engine) -> bool:
    policy = engine.policy
    if consent is None or not set(policy.release) <= set(consent.release):
        return False
    return consent.expires_at is None or policy.consent_days is not None


def _change_invitations(act: Act, engine_id: str, steps: Sequence[Step], expires_at: datetime) -> None:
    for step in steps:
        for key_id in step.revokes:
            issued.end(act, key_id)
        for key_id, invitee in step.amends.items():
            invitations.amend(act, key_id, invitee, _changed(step))
        if step.invites:
            step.result.expires_at = expires_at
    invitations.add_all(act, engine_id, [step.invites for step in steps if step.invites], expires_at)


def _changed(step: Step, among: set[str] | None = None) -> str:
    """Without the keys of attributes, which are users' text."""
    names = {change.field.partition(".")[0] for change in step.result.changes}
    return " ".join(sorted(names & among if among else names))
