from dataclasses import dataclass, field, replace

from pydantic import JsonValue
from sqlalchemy import Connection

from veilface.api.audit import Entry
from veilface_auth.model.entries import Line
from veilface_auth.model.principal import SELF, Principal
from veilface_auth.records import Records
from veilface_auth.storage.database import insert_new
from veilface_auth.storage.tables import ledger_outbox


@dataclass(frozen=True)
class Act:
    """One write on someone's behalf. Its audit entries and ledger lines commit with it, or not at all."""

    connection: Connection
    principal: Principal
    records: Records
    entries: list[Entry] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    def audit(
        self,
        action: str,
        /,
        *,
        actor: str | None = None,
        engine: str | None = None,
        person_id: str | None = None,
        reference: str | None = None,
        **detail: JsonValue,
    ) -> None:
        about = {"engine": engine, "person_id": person_id, "reference": reference, "detail": detail}
        self.entries.append(Entry(sequence=0, at="", action=action, actor=actor or self.principal.key_id, **about))

    def add_to_ledger(self, line: Line) -> None:
        """It waits in the database until the witness has passed it to keyvault."""
        self.lines.append(line)
        insert_new(self.connection, ledger_outbox, id=line.id, entry=line.model_dump_json(exclude_none=True))

    def as_person(self, person_id: str) -> "Act":
        """The same write and actor, with only the powers of this person's own token."""
        return replace(self, principal=replace(self.principal, scopes=frozenset([SELF]), person_id=person_id))

    def seal(self, content: bytes, context: str) -> bytes:
        return self.records.writing_key(self.connection).seal(content, context)
