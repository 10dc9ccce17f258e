"""Finding people by part of a name. No index could do that without telling of the names, so each record is opened."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from sqlalchemy import Connection, String, type_coerce

from veilface import api
from veilface.errors import Problem
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Person
from veilface_auth.queries import people, visibility
from veilface_auth.records import Records
from veilface_auth.storage import tables
from veilface_auth.storage.reading import read_all


class _Folding(dict[int, str]):
    """No case and no accents. Letters that Unicode does not take apart are listed."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", chr(code).casefold())
        self[code] = "".join(_PLAIN.get(part, part) for part in parts if not unicodedata.combining(part)).casefold()
        return self[code]


_PLAIN = dict(zip("øłđðı’ʼ", "olddi''", strict=True)) | {"æ": "ae", "œ": "oe"}  # noqa: RUF001
_FOLDING = _Folding()


def search(connection: Connection, records: Records, principal: Principal, asked: api.NameSearch) -> api.Found:
    if not (words := _folded(asked.text).replace(",", " ").split()):
        raise Problem("invalid_request", "`text` is part of a name or of an external id.")
    candidates, found = _candidates(connection, records, principal, words), list[api.Person]()
    while len(found) <= asked.limit and (batch := list(islice(candidates, asked.limit + 1))):
        rows = read_all(connection, Person, visibility.visible(principal).where(tables.people.c.id.in_(batch)))
        # By what this caller is told, which may be less than is stored.
        told = people.describe(connection, records, principal, rows)
        found += [person for person in told if _has_all(words, person.name, person.external_id)]
    items = sorted(found[: asked.limit], key=lambda person: _folded(person.name or ""))
    return api.Found(items=items, has_more=len(found) > asked.limit)


def _candidates(connection: Connection, records: Records, principal: Principal, words: Sequence[str]) -> Iterator[str]:
    """The loop is all of a search's time, so it makes no object that it can do without."""
    columns, key_of = tables.people.c, cache(records.key_of)
    # As JSON writes it.
    longest = json.dumps(max(words, key=len), ensure_ascii=False)[1:-1]
    query = visibility.visible(principal).with_only_columns(type_coerce(columns.id, String), columns.sealed)
    with connection.execute(query.where(columns.sealed.is_not(None)), execution_options={"yield_per": 5000}) as rows:
        for stored, sealed in rows:
            # SQLite has it without its hyphens.
            s = str(stored)
            person_id = s if len(s) > 32 else f"{s[:8]}-{s[8:12]}-{s[12:16]}-{s[16:20]}-{s[20:]}"
            content = key_of(sealed[:17]).open(sealed, f"person {person_id}").decode()
            if longest in _folded(content) and _has_all(words, *json.loads(content)[:2]):
                yield person_id


def _has_all(words: Sequence[str], *texts: str | None) -> bool:
    whole = _folded(" ".join(filter(None, texts)))
    return all(word in whole for word in words)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDING)
