"""A staff list through the real services, with a manager's key and its rate limit, beside a request for each change."""

import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from veilface import api
from veilface.client import Client
from veilface.client.options import ImportedPerson, PersonDetails
from veilface.errors import Explained
from veilface_tools.bench import machine
from veilface_tools.embedded.scratch import scratch_services
from veilface_tools.syncing import applying, difference, staff_list
from veilface_tools.syncing.links import Links
from veilface_tools.syncing.report import Action
from veilface_tools.synthetic import unit_vectors

_MODEL, _DIMENSION = "synthetic", 128
# Ids that are numbers cost the most, as each is looked for with leading zeros too.
_FIRST_ID = {"invited": 100_000, "staff": 200_000, "baseline": 300_000}
_UNTIL = "2099-01-01T00:00:00Z"


class Run(BaseModel):
    case: str
    seconds: float
    second_run_seconds: float
    second_run_audit_entries: int
    baseline_seconds: float


class Report(machine.Report):
    people: int
    sample: int
    runs: list[Run]


def measure(people: int, sample: int, model_dir: Path | None, report: Callable[[str], None]) -> Report:
    with scratch_services(model_dir, report) as services, tempfile.TemporaryDirectory() as folder:
        admin, runs = services.client, []
        for engine in _FIRST_ID:
            admin.create_engine(engine, model=_MODEL, dimension=_DIMENSION, threshold=1)
        _fill(admin, "staff", people)
        others = _fill(admin, "baseline", sample)

        def change(person: str) -> None:
            admin.change_person(person, name="Changed", attributes={"team": "night"})
            admin.set_access(person, "baseline", until=_UNTIL)

        def invite(person: str) -> None:
            details = PersonDetails(external_id=person, name="Example", attributes={"team": "night"})
            admin.invite(["baseline"], access={"until": _UNTIL}, **details)

        def withdraw(person: str) -> None:
            admin.withdraw(person, "baseline")
            admin.set_access(person, "baseline", until="2001-01-01T00:00:00Z")

        cases: list[tuple[str, str, str, Action, Callable[[str], None]]] = [
            ("a joiner", "invited", "2098-12-31", "invited", invite),
            ("a change", "staff", "2098-12-31", "updated", change),
            ("a leaver", "staff", "2021-12-31", "withdrawn", withdraw),
        ]
        with Client(admin.url, admin.create_key(["manage"], ["invited", "staff"]).key, retries=8) as manager:
            for case, engine, last_day, action, baseline in cases:
                report(f"Timing a list in which every row is {case}.")
                by_rows = _timed(map(baseline, others)) * people / sample
                rows = (
                    f"{_FIRST_ID[engine] + n},Person {n},night,Active,2020-01-06,{last_day}\n" for n in range(people)
                )
                path = Path(folder, f"{action}.csv")
                path.write_text("".join(["Employee ID,Name,Team,Status,Start date,End date\n", *rows]))
                seconds, actions = _sync(manager, engine, path)
                if actions != [action] * people:
                    raise Explained(f"Only {actions.count(action):,} of {people:,} were {action}.")
                audited = admin.audit_head().sequence
                again, _ = _sync(manager, engine, path)
                runs.append(
                    Run(
                        case=case,
                        seconds=seconds,
                        second_run_seconds=again,
                        second_run_audit_entries=admin.audit_head().sequence - audited,
                        baseline_seconds=by_rows,
                    )
                )
    return Report(people=people, sample=sample, runs=runs)


def _sync(client: Client, engine: str, path: Path) -> tuple[float, list[Action]]:
    """From the file to the last link on disk."""
    started = time.perf_counter()
    listed = staff_list.read(path, staff_list.Settings())
    found = difference.find(client, engine, listed, keep_absent=False, remove_up_to=len(listed.members))
    lines = applying.Run(client, engine, Links(path.with_suffix(".links"), client.url)).carry_out(found.items)
    return time.perf_counter() - started, [line.action for line in lines]


def _timed(steps: Iterable[None]) -> float:
    started = time.perf_counter()
    list(steps)
    return time.perf_counter() - started


def _fill(client: Client, engine: str, size: int) -> list[str]:
    rng, ids = np.random.default_rng(size), []
    for start in range(0, size, api.MAX_IMPORT):
        vectors = enumerate(unit_vectors(rng, min(api.MAX_IMPORT, size - start), _DIMENSION), start)
        people = [
            ImportedPerson(external_id=str(_FIRST_ID[engine] + n), embedding=vector.tolist()) for n, vector in vectors
        ]
        ids += [result.id or "" for result in client.import_people(engine, _MODEL, people).items]
    return ids
