"""The audit log's entries, and how to check their chain. Auth writes with this, and anyone can verify with it.

hash = SHA-256("veilface audit 1\\n" + the hash before + "\\n" + the entry without its hash, as canonical JSON)
"""

import hashlib
import json
from collections.abc import Iterable

from pydantic import BaseModel, Field, JsonValue

GENESIS = "0" * 64
# The action, and the reference, of the entry that a pruning leaves. Its detail has `through` and `hash`, of the last
# entry that went.
PRUNED = "audit.pruned"


class Entry(BaseModel):
    sequence: int
    at: str = Field(description="UTC, in ISO 8601.")
    action: str = Field(examples=["decision", "consent.granted", "photo.read", "key.created"])
    actor: str = Field(description="An API key's id, or `veilface` for what it does by itself.")
    engine: str | None = None
    person_id: str | None = None
    reference: str | None = Field(None, description="The id of the decision, receipt, photo or key.")
    detail: dict[str, JsonValue] = {}
    hash: str = ""

    def chained_to(self, previous: str) -> str:
        content = canonical(self.model_dump(exclude={"hash"}))
        return hashlib.sha256(f"veilface audit 1\n{previous}\n{content}".encode()).hexdigest()


class Mark(BaseModel):
    sequence: int = 0
    hash: str = GENESIS


class Break(Mark):
    """An end of the log that keyvault saw, and that the log later lacked."""

    by_restore: bool = False


class Witnessed(Mark):
    """The log's end, as keyvault last saw it."""

    breaks: list[Break] = []
    pruned: int = Field(0, description="How far auth has said that it prunes the log. No later entry may be missing.")
    pruned_damage: int = Field(0, description="If entries did not verify when they were pruned, the last of those.")


class Verdict(BaseModel):
    intact: bool
    entries: int
    faults: list[str]
    notes: list[str]


def canonical(document: JsonValue) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"))


def verify(entries: Iterable[Entry], witnessed: Witnessed, *, after: int = 0, marks: Iterable[Entry] = ()) -> Verdict:
    """Ask for `witnessed` before reading the entries. Faults up to the sequence number `after` are passed over.

    A log that was pruned must follow from a pruning's entry, among these or `marks`, and keyvault must know of it.
    """
    breaks = [mark for mark in witnessed.breaks if not mark.by_restore]
    unseen = {(mark.sequence, mark.hash) for mark in (witnessed, *breaks) if mark.sequence > after}
    faults, count, previous, first, prunings = [], 0, Mark(), None, list(marks)
    for entry in entries:
        count += 1
        prunings += [entry] * (entry.action == PRUNED)
        if count == 1 and 1 < entry.sequence <= witnessed.pruned + 1:
            first = entry
        elif entry.sequence > after or not after:
            if entry.sequence != previous.sequence + 1 and entry.sequence != after + 1:
                faults.append(f"Entries are missing between {previous.sequence} and {entry.sequence}.")
            elif entry.sequence == previous.sequence + 1 and entry.hash != entry.chained_to(previous.hash):
                faults.append(f"Entry {entry.sequence}, or the hash of the one before, was changed.")
        unseen.discard((entry.sequence, entry.hash))
        previous = Mark(sequence=entry.sequence, hash=entry.hash)
    if first and first.sequence > after + 1 and not any(_follows(first, mark) for mark in prunings):
        faults.insert(0, f"The log starts at entry {first.sequence}, which does not follow from any pruning.")
    if witnessed.pruned_damage > after:
        faults.append(f"Entries up to {witnessed.pruned_damage} had been changed or removed before they were pruned.")
    faults += [f"Keyvault saw an entry {sequence} that the log no longer has." for sequence, _ in sorted(unseen)]
    notes = [
        f"A restore took the log back from entry {mark.sequence}; what the backup lacked is lost."
        for mark in witnessed.breaks
        if mark.by_restore
    ]
    notes += [f"Entries before {first.sequence} were pruned."] if first and not faults else []
    return Verdict(intact=not faults, entries=count, faults=faults[:100], notes=notes)


def _follows(first: Entry, pruning: Entry) -> bool:
    through, previous = pruning.detail.get("through"), str(pruning.detail.get("hash"))
    return through == first.sequence - 1 and first.hash == first.chained_to(previous)
