"""The audit log's entries, and how to check their chain. Auth writes with this, and anyone can verify with it.

hash = SHA-256("veilface audit 1\\n" + the hash before + "\\n" + the entry without its hash, as canonical JSON)
"""

import hashlib
import json
from collections.abc import Iterable

from pydantic import BaseModel, Field, JsonValue

GENESIS = "0" * 64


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


class Verdict(BaseModel):
    intact: bool
    entries: int
    faults: list[str]
    notes: list[str]


def canonical(document: JsonValue) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"))


def verify(entries: Iterable[Entry], witnessed: Witnessed, *, after: int = 0) -> Verdict:
    """Ask for `witnessed` before reading the entries. Faults up to the sequence number `after` are passed over."""
    breaks = [mark for mark in witnessed.breaks if not mark.by_restore]
    unseen = {(mark.sequence, mark.hash) for mark in (witnessed, *breaks) if mark.sequence > after}
    faults, count, previous = [], 0, Mark()
    for entry in entries:
        count += 1
        if entry.sequence > after or not after:
            if entry.sequence != previous.sequence + 1 and entry.sequence != after + 1:
                faults.append(f"Entries are missing between {previous.sequence} and {entry.sequence}.")
            elif entry.sequence == previous.sequence + 1 and entry.hash != entry.chained_to(previous.hash):
                faults.append(f"Entry {entry.sequence}, or the hash of the one before, was changed.")
        unseen.discard((entry.sequence, entry.hash))
        previous = Mark(sequence=entry.sequence, hash=entry.hash)
    faults += [f"Keyvault saw an entry {sequence} that the log no longer has." for sequence, _ in sorted(unseen)]
    notes = [
        f"A restore took the log back from entry {mark.sequence}; what the backup lacked is lost."
        for mark in witnessed.breaks
        if mark.by_restore
    ]
    return Verdict(intact=not faults, entries=count, faults=faults[:100], notes=notes)
