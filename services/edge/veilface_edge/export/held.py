"""A person's export. Years of entries stay as the JSON that auth sent, since as objects they take many times more."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from veilface import api
from veilface.api.audit import Entry

_ENTRIES = TypeAdapter(list[Entry])


@dataclass(frozen=True, repr=False)
class Held:
    rest: api.Export
    # Each is a JSON list of entries, and none is empty. It is used up as it is read.
    history: list[str]

    def entries(self) -> Iterator[Entry]:
        while self.history:
            yield from _ENTRIES.validate_json(self.history.pop(0))

    def as_json(self) -> bytes:
        whole = io.BytesIO()
        whole.write(self.rest.model_dump_json(exclude={"history"}).encode()[:-1] + b',"history":[')
        while self.history:
            whole.write(self.history.pop(0).encode()[1:-1] + b"," * bool(self.history))
        whole.write(b"]}")
        return whole.getvalue()
