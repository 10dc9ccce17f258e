"""One person's standing at each engine, from two records of them. Where both have a say, the stricter holds.

The caller holds the locks of both people and of their engines. The record that ends keeps its rows until it goes.
"""

from datetime import datetime

from sqlalchemy import Connection, Table, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds
from veilface_auth.model.rows import Consent
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import consent_ends, consents, lapses
from veilface_auth.storage.tables import holds as held

_NARROWED = "Both records had a consent to engine {}. It now ends at the earlier end, and releases what both did."
# The later in this list holds.
_HOLD_STATES = ("withdrawn", "waiting", "refused")


def join(act: Act, kept_id: str, other_id: str) -> list[api.Notice]:
    connection, notices = act.connection, []
    for engine_id in grants.engines_of(connection, other_id):
        given = [consent for each in (kept_id, other_id) if (consent := grants.find(connection, each, engine_id))]
        joined = _narrowest(given)
        grants.put(connection, joined.model_copy(update={"person_id": kept_id}), joined.person_id)
        terms = joined.agreed.model_dump() | joined.model_dump(mode="json", include={"expires_at"})
        act.audit("consent.merged", engine=engine_id, person_id=kept_id, **terms)
        if len({(c.agreed.model_dump_json(), c.expires_at, c.exempt) for c in given}) > 1:
            notices.append(api.Notice(code="consent_narrowed", detail=_NARROWED.format(engine_id), engine=engine_id))
    _join_ends(connection, kept_id, other_id)
    _join_lapses(connection, kept_id, other_id)
    _join_holds(connection, kept_id, other_id)
    return notices


def _narrowest(given: list[Consent]) -> Consent:
    """Its wording is that which the person agreed to last."""
    latest = max(given, key=lambda consent: consent.granted_at)
    if len({bool(consent.expires_at and consent.expires_at <= now()) for consent in given}) > 1:
        raise Problem(
            "conflict",
            f"One record's consent to engine {latest.engine_id} has lapsed, and the other's has not. "
            "Renew or withdraw that one first.",
            "consent_lapsed",
        )
    release = _released_by_both(given[0].agreed.release, given[-1].agreed.release)
    return latest.model_copy(
        update={
            "agreed": latest.agreed.model_copy(update={"release": release}),
            "expires_at": min((consent.expires_at for consent in given if consent.expires_at), default=None),
            "lapsed_at": min((consent.lapsed_at for consent in given if consent.lapsed_at), default=None),
            "last_used_at": max((consent.last_used_at for consent in given if consent.last_used_at), default=None),
            "exempt": all(consent.exempt for consent in given),
        }
    )


def _released_by_both(one: list[str], other: list[str]) -> list[str]:
    names = dict.fromkeys([*one, *other])
    return [name for name in names if all(name in each or name.partition(".")[0] in each for each in (one, other))]


def _join_ends(connection: Connection, kept_id: str, other_id: str) -> None:
    ends: dict[str, datetime] = {}
    for row in connection.execute(select(consent_ends).where(consent_ends.c.person_id.in_([kept_id, other_id]))):
        ends[row.engine_id] = min(row.ends_at, ends.get(row.engine_id, row.ends_at))
    _replace(connection, consent_ends, kept_id, [{"engine_id": name, "ends_at": end} for name, end in ends.items()])


def _join_lapses(connection: Connection, kept_id: str, other_id: str) -> None:
    """The person is erased after the last of them, if a lapse was the end of either record and no consent is left."""
    in_force = ids_of(connection, consents.c.engine_id, consents.c.person_id == kept_id, grants.in_force())
    theirs = select(lapses).where(lapses.c.person_id.in_([kept_id, other_id]), lapses.c.engine_id.not_in(in_force))
    found = connection.execute(theirs.order_by(lapses.c.lapsed_at)).all()
    is_over = not in_force and any(row.is_last for row in found)
    rows = []
    for engine_id in {row.engine_id for row in found}:
        first, last = (each := [row for row in found if row.engine_id == engine_id])[0], each[-1]
        release = _released_by_both(first.release, last.release)
        rows.append(last._asdict() | {"release": release, "is_last": is_over and last is found[-1]})
    _replace(connection, lapses, kept_id, rows)


def _join_holds(connection: Connection, kept_id: str, other_id: str) -> None:
    """Where the person now has a consent, their second request to join is answered."""
    found = sorted(holds.of_people(connection, [other_id, kept_id]), key=lambda hold: _HOLD_STATES.index(hold.state))
    strictest = {hold.engine_id: hold.id for hold in found}
    staying = [hold_id for name, hold_id in strictest.items() if not has_any(connection, grants.this(kept_id, name))]
    connection.execute(held.delete().where(held.c.person_id.in_([kept_id, other_id]), held.c.id.not_in(staying)))
    connection.execute(held.update().where(held.c.id.in_(staying)).values(person_id=kept_id))
    connection.execute(held.update().where(held.c.resembles == other_id).values(resembles=kept_id))


def _replace(connection: Connection, table: Table, person_id: str, rows: list[dict[str, object]]) -> None:
    connection.execute(table.delete().where(table.c.person_id == person_id))
    for row in rows:
        connection.execute(table.insert(), row | {"person_id": person_id})
