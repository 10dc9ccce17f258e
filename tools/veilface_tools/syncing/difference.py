"""How a list differs from an engine, as the server tells it in a dry run, and whether that is safe to carry out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from veilface import api
from veilface.api.syncing import identity
from veilface.client import Client, options
from veilface_tools.syncing.report import Action, Line
from veilface_tools.syncing.staff_list import Member, StaffList

_PAGE = 1000
# A body may have 64 KB, and each row may yet be given an invitation's key.
_BATCH_BYTES, _KEY_BYTES = 60_000, 64
_IN_DOUBT = "They are not listed, but were left in, since a row that was not read may be theirs. Correct or remove it."
_CLASH = "Another person has this id in other case or with other zeros, and a list names only one. Change one's id."


@dataclass(repr=False)
class Item:
    member: Member
    # As planned, and then as carried out.
    result: api.Synced


@dataclass(frozen=True, repr=False)
class Difference:
    items: list[Item]
    without_external_id: int
    kept_in_doubt: int
    # Those in doubt, and those whose id clashes with another's.
    left_alone: list[Line]
    # Why it must not be carried out.
    refusal: str | None


def find(client: Client, engine: str, listed: StaffList, keep_absent: bool, remove_up_to: int) -> Difference:
    # Invitations first, so that someone who registers meanwhile is in one or both.
    roll = [*client.roll(engine, kind="invitations", limit=_PAGE), *client.roll(engine, limit=_PAGE)]
    known = _by_identity(roll)
    members = [_as_registered(member, known.get(key, [])) for key, member in listed.members.items()]
    items = _plan(client, engine, members)
    # A row with an id that a merge dropped is answered with the record that was kept.
    named = {item.result.person_id for item in items}
    absent, in_doubt, clashing = [], [], []
    for key, entries in known.items():
        for entry in (entry for entry in entries if entry.id not in named):
            if key in listed.members:
                clashing += [_line(entry, "failed", _CLASH)] * (len(entries) > 1)
            elif keep_absent:
                continue
            elif key in listed.doubtful_ids or identity(entry.name or "") in listed.doubtful_names:
                in_doubt.append(_line(entry, "skipped", _IN_DOUBT))
            else:
                absent.append(entry)
    leavers = [Member(options.SyncRow(external_id=e.external_id or "", name=e.name, has_left=True)) for e in absent]
    items += _plan(client, engine, leavers)
    present = [entry for entries in known.values() for entry in entries if entry.state != "out"]
    if any(entry.state != "out" for entry in absent) and known.keys().isdisjoint(listed.members):
        refusal: str | None = (
            f"No id in the list is one of engine {engine}'s, so it removes no one. Check the file, the engine and "
            f"the column of ids, `{listed.reading.columns['id']}`. For a list of joiners alone, give --keep-absent."
        )
    else:
        refusal = _too_many(items, present, remove_up_to)
    without_id = sum(not entry.external_id and entry.state in ("member", "held") for entry in roll)
    return Difference(items, without_id, len(in_doubt), in_doubt + clashing, refusal)


def batches(members: Sequence[Member], most: int) -> Iterator[list[Member]]:
    batch: list[Member] = []
    total = 0
    for member in members:
        size = len(to_json(member.row)) + _KEY_BYTES
        if len(batch) == most or (batch and total + size > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(member)
        total += size
    if batch:
        yield batch


def _by_identity(roll: Sequence[api.RollEntry]) -> dict[str, list[api.RollEntry]]:
    """Its people, or else one of its invitations, since a row reaches every invitation with its id."""
    people, invited = defaultdict(list), {}
    for entry in roll:
        if entry.external_id and entry.state == "invited":
            invited[identity(entry.external_id)] = [entry]
        elif entry.external_id:
            people[identity(entry.external_id)].append(entry)
    return invited | people


def _as_registered(member: Member, entries: Sequence[api.RollEntry]) -> Member:
    if len(entries) != 1 or entries[0].external_id == member.row["external_id"]:
        return member
    return replace(member, row={**member.row, "external_id": entries[0].external_id or ""})


def _plan(client: Client, engine: str, members: Sequence[Member]) -> list[Item]:
    return [
        Item(member, result)
        for batch in batches(members, api.MAX_SYNC_ROWS)
        for member, result in zip(
            batch, client.sync(engine, [member.row for member in batch], dry_run=True).items, strict=True
        )
    ]


def _line(entry: api.RollEntry, action: Action, detail: str) -> Line:
    return Line(external_id=entry.external_id, name=entry.name, action=action, detail=detail)


def _too_many(items: Sequence[Item], present: Sequence[api.RollEntry], allowed: int) -> str | None:
    """Open invitations are counted too, but never make the registered people's share look smaller."""
    leavers = [item.result.done for item in items if item.member.row.get("has_left")]
    withdrawn = sum("withdrawn" in done for done in leavers)
    removed = sum("withdrawn" in done or "revoked" in done for done in leavers)
    registered = sum(entry.state != "invited" for entry in present)
    for count, among, whom in ((withdrawn, registered, "people"), (removed, len(present), "people and invitations")):
        if removed > allowed and count * 10 > among:
            return (
                f"The list would remove {count:,} of {among:,} {whom}, which is over a tenth, so nothing was changed. "
                f"See who with --dry-run. If that is right, give --remove-up-to {removed}."
            )
    return None
