"""Finding people by part of a name. No index could do that without telling of the names, so each record is opened."""

import json
import unicodedata
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache
from itertools import islice

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, String, select, true, type_coerce
from sqlalchemy.types import NullType

from veilface import api
from veilface.errors import Problem
from veilface_auth.engines import directory
from veilface_auth.model.principal import Principal
from veilface_auth.model.rows import Agreed, Person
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
    if connection.dialect.name == "postgresql":  # It would take longer to compile a tenant's query than to run it.
        connection.exec_driver_sql("SET LOCAL jit = off")
    with closing(_fitting(connection, records, principal, words)) as fitting:
        found = list(islice(fitting, asked.limit + 1))
    rows = read_all(connection, Person, select(tables.people).where(tables.people.c.id.in_(found[: asked.limit])))
    told = people.describe(connection, records, principal, rows)
    items = sorted(told, key=lambda person: _folded(person.name or ""))
    return api.Found(items=items, has_more=len(found) > asked.limit)


def _fitting(
    connection: Connection, records: Records, principal: Principal, words: Sequence[str]
) -> Generator[str, None, None]:
    """By what this caller is told, which may be less than is stored.

    The loop is all of a search's time, so it makes no object that it can do without.
    """
    columns, key_of, longest = tables.people.c, cache(records.key_of), max(words, key=len)
    as_stored = json.dumps(longest)[1:-1].encode()
    # Untyped, since to turn each into a bool would double the cost of reading a row.
    tells = [type_coerce(_tells(connection, principal, detail), NullType) for detail in ("external_id", "name")]
    query = visibility.visible(principal).with_only_columns(columns.id.cast(String), columns.sealed, *tells)
    with connection.execute(query.where(columns.sealed.is_not(None)), execution_options={"yield_per": 2000}) as rows:
        for s, sealed, tells_id, tells_name in rows:
            # SQLite has it without its hyphens.
            person_id = s if len(s) > 32 else f"{s[:8]}-{s[8:12]}-{s[12:16]}-{s[16:20]}-{s[20:]}"
            content = key_of(sealed[:17]).open(sealed, f"person {person_id}")
            if content.isascii() and as_stored not in content.lower():
                continue
            stored = from_json(content, cache_strings=False)
            name = stored[1] if tells_name and len(stored) > 1 else None
            text = _folded(f"{name or ''} {(tells_id and stored[0]) or ''}")
            if longest in text and all(word in text for word in words):
                yield person_id


def _tells(connection: Connection, principal: Principal, detail: str) -> ColumnElement[bool]:
    """As `people.describe` decides it."""
    if principal.sees_all:
        return true()
    engines = [e.id for e in directory.listed(connection, principal.engines) if detail in e.policy.release]
    known = connection.execute(select(tables.terms.c.id, tables.terms.c.content))
    releasing = [terms_id for terms_id, content in known if detail in Agreed.model_validate_json(content).release]
    agreed = tables.consents.c.terms_id.in_(releasing) | tables.consents.c.terms_id.is_(None)
    return visibility.told_in_full(principal) | visibility.opted_in(engines, agreed)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDING)
