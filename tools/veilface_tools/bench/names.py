"""Finding a person by name among sealed records, beside listing everyone, and beside names that are not encrypted."""

import sqlite3
import timeit
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from pydantic import BaseModel

from veilface import api
from veilface.client import Client
from veilface.client.options import ImportedPerson
from veilface.errors import Explained
from veilface_tools.bench import machine
from veilface_tools.embedded.scratch import scratch_services
from veilface_tools.synthetic import unit_vectors

# Templates have no bearing on the time, so they are small.
_MODEL, _DIMENSION = "synthetic", 8
# About a third of the names get an accent, which costs more to fold.
_SYLLABLES = [*(consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"), "né", "lü", "ña"]
# Each with whether anyone has it. A miss opens every record.
_TEXTS = {"a miss": ("quartz", False), "a common word": ("ma", True)}


class Run(BaseModel):
    caller: str
    search: str
    found: int
    p50_seconds: float
    slowest_seconds: float
    # The mean. Null where the system does not say.
    auth_cpu_seconds: float | None


class Report(machine.Report):
    people: int
    runs: list[Run]
    # Once, as an admin: every page of GET /v1/people.
    listing_seconds: float
    # A miss with LIKE, in SQLite in memory, with no service between and no folding of accents.
    unencrypted_seconds: float


def measure(count: int, repeats: int, model_dir: Path | None, say: Callable[[str], None]) -> Report:
    with scratch_services(model_dir, say) as services:
        return measure_with(services.client, services.data.running().pids["auth"], count, repeats, say)


def measure_with(admin: Client, auth_pid: int, count: int, repeats: int, say: Callable[[str], None]) -> Report:
    say(f"Importing {count:,} people")
    engine = admin.create_engine("names", model=_MODEL, dimension=_DIMENSION, threshold=0.5, clusters=0).id
    names = _fill(admin, engine, count)
    admin.wait_until_compacted(engine, timeout=3600)
    with Client(admin.url, admin.create_key(["manage"], [engine], rate_limit=0).key) as manager:
        callers = {"admin": admin, "manager": manager}
        runs = [_time(client, who, search, auth_pid, repeats) for who, client in callers.items() for search in _TEXTS]
    say("Listing everyone")
    listing = timeit.timeit(lambda: sum(1 for _ in admin.people(limit=1000)), number=1)
    return Report(people=count, runs=runs, listing_seconds=listing, unencrypted_seconds=_in_the_clear(names, repeats))


def _fill(client: Client, engine: str, count: int) -> list[str]:
    rng = np.random.default_rng(0)
    names = [f"{''.join(row[:2])} ma{''.join(row[2:])}".title() for row in rng.choice(_SYLLABLES, (count, 6)).tolist()]
    people = [
        ImportedPerson(name=name, external_id=f"E{row:07}", attributes={"team": "day", "floor": row % 9}, embedding=v)
        for row, (name, v) in enumerate(zip(names, unit_vectors(rng, count, _DIMENSION).tolist(), strict=True))
    ]
    for start in range(0, count, api.MAX_IMPORT):
        client.import_people(engine, _MODEL, people[start : start + api.MAX_IMPORT])
    return names


def _time(client: Client, caller: str, search: str, auth_pid: int, repeats: int) -> Run:
    text, is_known = _TEXTS[search]
    if bool(found := client.search_people(text).items) != is_known:
        raise Explained("A search gave a wrong answer, so its time means nothing.")
    before = machine.cpu_seconds(auth_pid)
    seconds = timeit.repeat(lambda: client.search_people(text), repeat=repeats, number=1)
    after = machine.cpu_seconds(auth_pid)
    return Run(
        caller=caller,
        search=search,
        found=len(found),
        p50_seconds=median(seconds),
        slowest_seconds=max(seconds),
        auth_cpu_seconds=None if before is None or after is None else (after - before) / repeats,
    )


def _in_the_clear(names: Sequence[str], repeats: int) -> float:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE people (name TEXT)")
        database.executemany("INSERT INTO people VALUES (?)", zip(names))
        query = "SELECT name FROM people WHERE name LIKE ?", [f"%{_TEXTS['a miss'][0]}%"]
        return median(timeit.repeat(lambda: database.execute(*query).fetchall(), repeat=repeats, number=1))
