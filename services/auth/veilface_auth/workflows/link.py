"""Dealings with a linked engine's vendor, and with a hosted engine's webhook."""

from sqlalchemy import Connection

from veilface import api
from veilface.runtime.ids import is_id, now
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.consents import grants
from veilface_auth.engines import directory
from veilface_auth.events import recovery, vendor_links
from veilface_auth.gallery import state
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import Principal
from veilface_auth.people import erased
from veilface_auth.storage.reading import has_any
from veilface_auth.workflows import doors
from veilface_auth.workflows.parts import Parts


def change(parts: Parts, principal: Principal, engine_id: str, request: api.LinkChange) -> api.Link:
    vendor_links.check(parts.addresses, request)
    doors.require_own(parts, principal, [request.url] if request.url else [])
    with parts.acting(principal) as act:
        return vendor_links.change(act, _locked(act, engine_id).linked().id, request)


def set_webhook(parts: Parts, principal: Principal, engine_id: str, request: api.WebhookRequest) -> api.Link:
    parts.addresses.check(request.url)
    doors.require_own(parts, principal, [request.url])
    with parts.acting(principal) as act:
        engine = directory.find(act.connection, engine_id, lock=True).hosted()
        if vendor_links.exists(act.connection, engine.id):
            return vendor_links.change(act, engine.id, api.LinkChange(**dict(request)))
        secret = vendor_links.create(act, engine.id, api.LinkRequest(url=request.url, public_key=""))
        correct_vendors(act, engine.id)
        act.audit("webhook.created", engine=engine.id)
        return vendor_links.describe(act.connection, engine.id, secret)


def remove_webhook(act: Act, engine_id: str) -> None:
    vendor_links.remove(act.connection, _locked(act, engine_id).hosted().id)
    act.audit("webhook.removed", engine=engine_id)


def send_again(act: Act, engine_id: str, request: api.Replay) -> api.Link:
    return vendor_links.rewind(act, _locked(act, engine_id).id, request.from_sequence)


def take_log(act: Act, engine_id: str, log: api.VendorLog) -> api.VendorLogResult:
    engine, decisions = (
        _locked(act, engine_id).linked(),
        {f"{engine_id}:{decision.id}": decision for decision in log.decisions},
    )
    for reference in chain.recorded(act.connection, list(decisions)):
        decisions.pop(reference, None)
    # One that is older than the log may be a repeat of one that was pruned.
    since = chain.pruned_until(act.connection)
    decisions = {reference: each for reference, each in decisions.items() if chain.stamp(each.at) > since}
    for reference, decision in decisions.items():
        person_id = _known_to(act.connection, engine, decision.person_id)
        if person_id and decision.outcome == "match":
            grants.change(act.connection, person_id, engine_id, last_used_at=now())
        told = {"outcome": decision.outcome, "device": decision.device, "decided_at": decision.at.isoformat()}
        act.audit("decision", engine=engine_id, person_id=person_id, reference=reference, kind="vendor", **told)
    return api.VendorLogResult(recorded=len(decisions), repeated=len(log.decisions) - len(decisions))


def correct_vendors(act: Act, engine_id: str | None = None) -> None:
    """Tells each vendor what is now true of those whom it heard of in events that a restore lost."""
    for lost in recovery.still_untold(act.connection, engine_id):
        state.find(act.connection, lost.engine_id, lock=True)
        if grants.find(act.connection, lost.person_id, lost.engine_id, grants.in_force()):
            event = "opted_in"
        else:
            event = "erased" if has_any(act.connection, erased.of(lost.person_id, "person")) else "withdrawn"
        recovery.correct(act, lost, event)


def _locked(act: Act, engine_id: str) -> Engine:
    engine = directory.find(act.connection, engine_id, lock=True)
    vendor_links.find(act.connection, engine_id)
    return engine


def _known_to(connection: Connection, engine: Engine, given: str | None) -> str | None:
    """A match of someone who has left is recorded against them too: that is what they would want to know."""
    if given is None or not is_id(given):
        return None
    person_id = engine.pseudonyms.reveal(given)
    has_left = has_any(connection, erased.of(person_id, "person", f"engine {engine.id}"))
    return person_id if has_left or grants.find(connection, person_id, engine.id) else None
