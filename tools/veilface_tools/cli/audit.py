import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from veilface.api import audit
from veilface.client import Client
from veilface.client.options import AuditFilter
from veilface.errors import Explained
from veilface.files import replacing
from veilface_tools.cli import periods
from veilface_tools.cli.options import Force, Json, Target, check_target, connect
from veilface_tools.cli.output import say, show, show_list
from veilface_tools.lists.spreadsheets import as_text

app = typer.Typer(name="audit", no_args_is_help=True, help="Read, export and verify the audit log.")

_MAX_LINE = 1 << 20

Action = Annotated[str | None, typer.Option(help="Such as decision, consent.granted or photo.read.")]
Engine = Annotated[str | None, typer.Option("--engine", "-e")]
Person = Annotated[str | None, typer.Option(help="A person's id.")]
Door = Annotated[str | None, typer.Option(help="A door's id.")]
Actor = Annotated[str | None, typer.Option(help="An API key's id.")]
Moment = Annotated[str | None, typer.Option(help="A whole day, or a time, in ISO 8601; local, unless it says.")]


@app.command("list")
def list_entries(
    action: Action = None,
    engine: Engine = None,
    person: Person = None,
    actor: Actor = None,
    door: Door = None,
    since: Moment = None,
    until: Moment = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: Json = False,
) -> None:
    """Show the latest entries, newest first. A manager gets those of their own engines and keys."""
    filters = AuditFilter(action=action, engine=engine, person_id=person, actor=actor, door=door, newest_first=True)
    entries = connect().audit_log(**filters | _between(since, until))
    show_list(itertools.islice(entries, limit), as_json, ["sequence", "at", "action", "engine", "person_id", "detail"])


@app.command()
def export(
    target: Target,
    action: Action = None,
    engine: Engine = None,
    person: Person = None,
    actor: Actor = None,
    door: Door = None,
    since: Moment = None,
    until: Moment = None,
    force: Force = False,
) -> None:
    """Write entries as lines of JSON, which `verify` can check if none is filtered out; or as CSV, for a .csv."""
    check_target(target, force)
    filters = AuditFilter(action=action, engine=engine, person_id=person, actor=actor, door=door) | _between(
        since, until
    )
    count, as_csv = 0, target.suffix.lower() == ".csv"
    client = connect()
    with replacing(target, overwrite=force) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        sheet = csv.writer(file)
        if as_csv:
            sheet.writerow(audit.Entry.model_fields)
        for entry in client.audit_log(**filters):
            count += 1
            if as_csv:
                sheet.writerow(map(as_text, (entry.model_dump() | {"detail": audit.canonical(entry.detail)}).values()))
            else:
                file.write(entry.model_dump_json() + "\n")
    say(f"Wrote {count:,} entries to {target}.")


@app.command()
def verify(
    exported: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="An export, to check against the log.")
    ] = None,
    after: Annotated[int, typer.Option(min=0, help="Pass over known damage, up to this sequence number.")] = 0,
    as_json: Json = False,
) -> None:
    """Check that no entry was changed or removed. Exits with 1 if one was."""
    client = connect()
    if "admin" not in client.whoami().scopes:
        raise Explained("Verifying takes an admin's key: the chain runs through every tenant's entries. Ask an admin.")
    verdict = client.verify_audit(after) if exported is None else _verify_file(client, exported, after)
    headline = f"{verdict.entries:,} entries: {'intact' if verdict.intact else 'NOT INTACT'}."
    show(verdict, as_json, headline, *verdict.faults, *verdict.notes)
    if not verdict.intact:
        raise typer.Exit(1)


def _verify_file(client: Client, path: Path, after: int) -> audit.Verdict:
    """Anyone can make a chain, so the live log must bear out its last hash."""
    if not (last := max((entry.sequence for entry in _read(path)), default=0)):
        raise Explained(f"{path} has no entries, so there is nothing to check.")
    live, pruned = next(client.audit_log(cursor=last - 1, limit=1), None), client.audit_head().pruned
    known = live.hash if live else ""
    if live and last < live.sequence <= pruned + 1:
        marks = (entry.detail for entry in client.audit_log(reference=audit.PRUNED, action=audit.PRUNED))
        if not (known := next((str(mark["hash"]) for mark in marks if mark.get("through") == last), "")):
            end = next(entry for entry in _read(path) if entry.sequence == last)
            verdict = audit.verify(
                _read(path), audit.Witnessed(sequence=last, hash=end.hash, pruned=pruned), after=after
            )
            if not verdict.intact:
                return verdict
            raise Explained(
                f"The chain in {path} holds, but the log has been pruned past its end, and cannot show that it is the "
                f"real one. Compare its last hash with one that you noted: entry {last}, {end.hash}."
            )
    verdict = audit.verify(_read(path), audit.Witnessed(sequence=last, hash=known, pruned=pruned), after=after)
    newest = next(client.audit_log(newest_first=True, limit=1), None)
    if newest and newest.sequence > last:
        verdict.notes.append(f"The file ends at entry {last:,}, and the log goes on to {newest.sequence:,}.")
    return verdict


def _read(path: Path) -> Iterator[audit.Entry]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            try:
                yield from [audit.Entry.model_validate_json(line)] if line.strip() else []
            except ValidationError:
                raise Explained(f"Line {number} of {path} is not an audit entry in JSON.") from None


def _between(since: str | None, until: str | None) -> AuditFilter:
    start = periods.edge(since, None, is_end=False) if since else None
    end = periods.edge(until, None, is_end=True) if until else None
    if start and end and end < start:
        raise Explained("--until must come after --since.")
    return AuditFilter(since=start, until=end)
