"""One person's details, access and lock-outs, from two records of them. The caller holds the locks of both."""

from sqlalchemy import Connection, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.acts import Act
from veilface_auth.model.entries import NO_KEY, Merged
from veilface_auth.model.rows import Access, Person
from veilface_auth.people import access, details, erased, erased_ids, roster
from veilface_auth.storage import former_ids, replies
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import api_keys, lockouts, merges, people

_NARROWED = "The records' access to engine {} differed. The later start, the earlier end and any suspension now hold."


def choose(kept: api.PersonDetails, other: api.PersonDetails, request: api.MergeRequest) -> api.PersonDetails:
    """A name or an external id fills a gap. Attributes do not, since doors' rules go by them."""
    chosen, open_choices = {}, []
    for name, ours in kept:
        theirs, side = getattr(other, name), getattr(request, f"{name}_from")
        if side is None and ours != theirs and None not in (ours, theirs):
            open_choices.append(f"`{name}_from`")
        chosen[name] = theirs if side == "other" or (side is None and ours is None) else ours
    if open_choices:
        detail = f"The records' details differ. Give {' and '.join(open_choices)}, as `kept` or `other`."
        raise Problem("conflict", detail, "details_differ")
    return kept.model_copy(update=chosen)


def join_access(act: Act, kept_id: str, other_id: str) -> list[api.Notice]:
    connection, notices = act.connection, []
    for engine_id in sorted({each.engine_id for each in access.of_people(connection, [kept_id, other_id])}):
        ours, theirs = both = [access.find(connection, person_id, engine_id) for person_id in (kept_id, other_id)]
        joined = Access(
            person_id=kept_id,
            engine_id=engine_id,
            starts_at=max((each.starts_at for each in both if each.starts_at), default=None),
            ends_at=min((each.ends_at for each in both if each.ends_at), default=None),
            suspended=ours.suspended or theirs.suspended,
        )
        if joined != ours:
            access.store(act, engine_id, [joined])
        if access.told(ours) != access.told(theirs):
            notices.append(api.Notice(code="access_narrowed", detail=_NARROWED.format(engine_id), engine=engine_id))
    return notices


def join_lockouts(connection: Connection, kept_id: str, other_id: str) -> None:
    theirs = lockouts.c.person_id.in_([kept_id, other_id])
    found = connection.execute(select(lockouts).where(theirs).order_by(lockouts.c.failures.desc())).all()
    connection.execute(lockouts.delete().where(theirs))
    for row in sorted(found, key=lambda row: row.until <= now()):
        insert_new(connection, lockouts, **row._asdict() | {"person_id": kept_id})


def take_over(act: Act, kept: Person, other: Person, chosen: api.PersonDetails) -> None:
    """The last step: the other record ends, and its id becomes a former one."""
    connection = act.connection
    before = {person.id: details.read(act.records, person) for person in (kept, other)}
    about = {"registered_by": _registrar(act, before, chosen), "created_at": min(kept.created_at, other.created_at)}
    erased_ids.hand_over(connection, other.id, kept.id)
    connection.execute(people.delete().where(people.c.id == other.id))
    connection.execute(people.update().where(people.c.id == kept.id).values(about))
    roster.rewrite(connection, act.records, {kept.id: chosen})
    for person_id, earlier in before.items():
        # Or the next import would make the duplicate again, even after the person's erasure.
        if earlier.external_id and earlier.external_id != chosen.external_id:
            erased_ids.drop(act, act.records.tag(earlier.external_id), kept.id)
        if person_id == other.id or earlier != chosen:
            replies.forget_person(connection, person_id)
    erased.hand_over(connection, other.id, kept.id)
    for former_id in sorted(set(former_ids.with_former(connection, [other.id])) - {kept.id}):
        note(connection, line := Merged(person_id=kept.id, former_id=former_id))
        act.add_to_ledger(line)


def note(connection: Connection, line: Merged) -> bool:
    return insert_new(connection, merges, **line.model_dump(include=set(merges.c.keys())))


def _registrar(act: Act, before: dict[str, api.PersonDetails], chosen: api.PersonDetails) -> str:
    """Whoever registered a person is told all their details, so no one may count as that who did not know them all."""
    found = select(people.c.id, people.c.registered_by, api_keys.c.engines).where(people.c.id.in_(before))
    found = found.outerjoin(api_keys, api_keys.c.id == people.c.registered_by)
    rows = {row.id: row for row in act.connection.execute(found)}
    for person_id, known in before.items():
        if all(not value or value == getattr(known, name) for name, value in chosen):
            return str(rows[person_id].registered_by)
    ours, theirs = (rows[person_id] for person_id in before)
    if ours.engines == theirs.engines:
        return str(ours.registered_by)
    return NO_KEY if act.principal.is_admin else act.principal.key_id
