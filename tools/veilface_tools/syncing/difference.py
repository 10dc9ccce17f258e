"""How a list differs from an engine, as the server tells it in a dry run, and whether that is safe to carry out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from veilface import api
from veilface.client import Client, options
from veilface_tools.syncing.staff_list import Member, StaffList, identity

_PAGE = 1000
# A body may have 64 KB, and each row may yet be given an invitation's key.
_BATCH_BYTES, _KEY_BYTES = 60_000, 64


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
    # Why it must not be carried out.
    refusal: str | None


def find(client: Client, engine: str, listed: StaffList, keep_absent: bool, remove_up_to: int) -> Difference:
    # Invitations first, so that someone who registers meanwhile is in one or both.
    roll = [*client.roll(engine, kind="invitations", limit=_PAGE), *client.roll(engine, limit=_PAGE)]
    spelt = {entry.external_id for entry in roll}
    known = {identity(entry.external_id): entry for entry in roll if entry.external_id}
    members = [
        member if key not in known or member.row["external_id"] in spelt else _as_registered(member, known[key])
        for key, member in listed.members.items()
    ]
    missing = {} if keep_absent else {key: entry for key, entry in known.items() if key not in listed.members}
    absent = [e for key, e in missing.items() if listed.doubtful.isdisjoint((key, identity(e.name or "")))]
    members += [Member(options.SyncRow(external_id=e.external_id or "", name=e.name, has_left=True)) for e in absent]
    items = [
        Item(member, result)
        for batch in batches(members, api.MAX_SYNC_ROWS)
        for member, result in zip(
            batch, client.sync(engine, [member.row for member in batch], dry_run=True).items, strict=True
        )
    ]
    present = [entry for entry in known.values() if entry.state != "out"]
    if any(entry.state != "out" for entry in absent) and known.keys().isdisjoint(listed.members):
        refusal: str | None = (
            f"No id in the list is one of engine {engine}'s, so it removes no one. Check the file, the engine and "
            f"the column of ids, `{listed.reading.columns['id']}`. For a list of joiners alone, give --keep-absent."
        )
    else:
        refusal = _too_many(items, present, remove_up_to)
    without_id = sum(not entry.external_id and entry.state in ("member", "held") for entry in roll)
    return Difference(items, without_id, len(missing) - len(absent), refusal)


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


def _as_registered(member: Member, entry: api.RollEntry) -> Member:
    return replace(member, row={**member.row, "external_id": entry.external_id or ""})


def _too_many(items: Sequence[Item], present: Sequence[api.RollEntry], allowed: int) -> str | None:
    """Open invitations are counted too, but never make the registered people's share look smaller."""
    leavers = [item.result.done for item in items if item.result.state == "left"]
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
