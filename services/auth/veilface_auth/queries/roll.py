"""Whom a staff list is compared with, and what is known of each person that it names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Table, exists, or_, select

from veilface import api
from veilface_auth.acts import Act
from veilface_auth.consents import grants, holds
from veilface_auth.credentials import invitations
from veilface_auth.credentials.invitations import Open
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Access, Person
from veilface_auth.people import access, erased, erased_ids, photos, roster, spellings
from veilface_auth.queries import people, visibility
from veilface_auth.records import Records
from veilface_auth.storage import tables
from veilface_auth.storage.paging import Window
from veilface_auth.storage.reading import ids_of, read_all

_ID = tables.people.c.id


class RollWindow(Window):
    kind: Literal["people", "invitations"] = "people"


@dataclass(frozen=True, repr=False)
class Known:
    """A registered person. `told` is as much of them as the caller may read."""

    id: str
    told: api.Person
    access: Access
    may_correct: bool
    may_opt_in: bool
    has_kept_photo: bool
    # Whether they were ever in this engine, or registered by an invitation that offered it.
    was_in: bool
    has_declined: bool
    # Whether a consent ended, other than by a sync: to this engine, or else to another with none left in force.
    has_opted_out: bool


@dataclass(repr=False)
class Found:
    """Under any spelling of one external id."""

    known: list[Known] = field(default_factory=list)
    invitations: list[Open] = field(default_factory=list)
    # By someone whom the caller may not know of.
    is_taken: bool = False
    # Only for a leaver: a person whose access is open, and an invitation, of which the caller may not know.
    is_out_of_reach: bool = False
    has_hidden_invitation: bool = False
    was_erased: bool = False
    was_merged: bool = False
    # The record that the merge kept, if the caller may know of it.
    heir: Known | None = None


def page(
    connection: Connection, records: Records, principal: Principal, engine_id: str, window: RollWindow
) -> api.Page[api.RollEntry]:
    if window.kind == "invitations":
        query = invitations.offering(principal, engine_id)
        open_ = window.fetch(connection, partial(invitations.opened, records), query, tables.api_keys.c.id)
        items = [
            api.RollEntry(id=each.id, external_id=each.invitee.external_id, name=each.invitee.name, state="invited")
            for each in open_.items
        ]
        return api.Page(items=items, next_cursor=open_.next_cursor)
    has = partial(_has, engine_id)
    is_closed = has(tables.access, tables.access.c.ends_at <= tables.access.c.left_at)
    could_join = (_was_in(engine_id) | _was_offered(engine_id)) & ~is_closed
    listed = or_(visibility.opted_in([engine_id]), has(tables.holds, holds.WAITING), could_join)
    pseudonyms = principal.pseudonyms_in()
    if meant := window.cursor and principal.meanings(window.cursor):
        window = window.model_copy(update={"cursor": pseudonyms.reveal(meant[0])})
    found = window.fetch(connection, Person, visibility.visible(principal).where(listed), _ID)
    items = [
        api.RollEntry(id=told.id, external_id=told.external_id, name=told.name, state=state_of(told, engine_id))
        for told in people.describe(connection, records, principal, found.items)
    ]
    return api.Page(items=items, next_cursor=found.next_cursor and pseudonyms.hide(found.next_cursor))


def state_of(told: api.Person, engine_id: str) -> str:
    return "member" if engine_id in told.engines else "held" if engine_id in told.held else "out"


def look_up(act: Act, engine_id: str, rows: Sequence[api.SyncRow], *, lock: bool) -> list[Found]:
    """Invitations are locked first, so someone who registers meanwhile is found as one or the other."""
    connection, records, principal = act.connection, act.records, act.principal
    spelt = [spellings.of(row.external_id) for row in rows]
    every = {spelling for each in spelt for spelling in each}
    invited: dict[str | None, list[Open]] = defaultdict(list)
    offering = invitations.offering(principal, engine_id)
    for invitation in invitations.for_external_ids(connection, records, offering, every, lock=lock):
        invited[invitation.invitee.external_id].append(invitation)
    leaving = {spelling for row, each in zip(rows, spelt, strict=True) if row.has_left for spelling in each}
    others = invitations.offering(principal, engine_id, hidden=True)
    hidden = {
        each.invitee.external_id
        for each in invitations.for_external_ids(connection, records, others, leaving, lock=False)
    }
    registered = roster.with_external_ids(connection, records, every)
    known = _known(act, engine_id, list(registered.values()), lock)
    strangers = {registered[spelling] for spelling in leaving & registered.keys()} - known.keys()
    strangers -= {
        a.person_id for a in access.of_people(connection, strangers) if a.engine_id == engine_id and a.is_closed
    }
    found = [
        Found(
            [known[registered[spelling]] for spelling in each if registered.get(spelling) in known],
            [invitation for spelling in each for invitation in invited.get(spelling, ())],
            each[0] in registered and registered[each[0]] not in known,
            is_out_of_reach=not strangers.isdisjoint(map(registered.get, each)),
            has_hidden_invitation=not hidden.isdisjoint(each),
        )
        for each in spelt
    ]
    erased_ids.require_known(connection, records)
    unknown = [
        each for one, each in zip(found, spelt, strict=True) if not any(engine_id in k.told.engines for k in one.known)
    ]
    were_erased = erased_ids.among(connection, records, chain.from_iterable(unknown))
    heirs = erased_ids.heirs(connection, records, were_erased)
    kept = _known(act, engine_id, list(heirs.values()), lock=False) if heirs else {}
    for one, each in zip(found, spelt, strict=True):
        one.was_erased = not were_erased.isdisjoint(each)
        if heir_id := next(filter(None, map(heirs.get, each)), None):
            one.was_merged, one.heir = True, kept.get(heir_id)
    return found


def _known(act: Act, engine_id: str, person_ids: list[str], lock: bool) -> dict[str, Known]:
    """Without those whose external id the caller is not told."""
    connection, principal = act.connection, act.principal
    query = visibility.visible(principal).where(_ID.in_(person_ids)).order_by(_ID)
    rows = read_all(connection, Person, query.with_for_update() if lock else query)
    ids = [row.id for row in rows]
    given = {(each.person_id, each.engine_id): each for each in access.of_people(connection, ids)}
    correctable = visibility.in_full(connection, principal, ids) - visibility.shared(connection, principal, ids)
    opted_out = _opted_out(connection, engine_id, ids, given)
    addable = visibility.to_opt_in(connection, principal, ids)
    with_photos = {photo.person_id for photo in photos.of_people(connection, addable) if photo.stored}
    were_in = set(ids_of(connection, _ID, _ID.in_(ids), _was_in(engine_id)))
    declined = set(ids_of(connection, _ID, _ID.in_(set(ids) - were_in), _was_offered(engine_id)))
    return {
        person_id: Known(
            person_id,
            told,
            given.get((person_id, engine_id)) or Access(person_id=person_id, engine_id=engine_id),
            person_id in correctable,
            person_id in addable,
            person_id in with_photos,
            person_id in were_in or person_id in declined,
            person_id in declined,
            person_id in opted_out,
        )
        for person_id, told in zip(ids, people.describe(connection, act.records, principal, rows), strict=True)
        if told.external_id
    }


def _opted_out(
    connection: Connection, engine_id: str, person_ids: list[str], given: dict[tuple[str, str], Access]
) -> set[str]:
    erasures, consents = tables.erasures.c, tables.consents.c
    withdrawals = select(erasures.person_id, erasures.target, erasures.requested_at).where(
        erasures.person_id.in_(person_ids), erasures.target.startswith("engine ")
    )
    last = {
        (person_id, target.removeprefix("engine ")): at
        for person_id, target, at in connection.execute(withdrawals.order_by(erasures.requested_at))
    }
    ended = {where for where, at in last.items() if where not in given or given[where].left_at != at}
    departed = select(tables.departures).where(tables.departures.c.person_id.in_(person_ids))
    ended.update((row.person_id, row.engine_id) for row in connection.execute(departed))
    theirs = select(consents.person_id, consents.engine_id).where(consents.person_id.in_(person_ids))
    ended.update((row.person_id, row.engine_id) for row in connection.execute(theirs.where(~grants.in_force())))
    elsewhere = {row.person_id for row in connection.execute(theirs.where(grants.in_force()))}
    return {person_id for person_id, engine in ended if engine == engine_id or person_id not in elsewhere}


def _was_in(engine_id: str) -> ColumnElement[bool]:
    has_withdrawn = erased.has_left(_ID, [engine_id])
    return or_(_has(engine_id, tables.consents), _has(engine_id, tables.lapses), has_withdrawn)


def _was_offered(engine_id: str) -> ColumnElement[bool]:
    return exists().where(tables.api_keys.c.id == tables.people.c.registered_by, *invitations.offers(engine_id))


def _has(engine_id: str, table: Table, *more: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(table.c.person_id == _ID, table.c.engine_id == engine_id, *more)
