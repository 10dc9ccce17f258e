import os
from collections import Counter
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, get_args

import typer
from pydantic_core import to_json

from veilface.errors import Explained
from veilface_tools.cli.importing import RETRIES, DateOrder, ListsZone, SheetName, Statuses, warn_if_guessed
from veilface_tools.cli.options import Encoding, Engine, Json, KeepPhoto, connect, pairs, zone_named
from veilface_tools.cli.output import print_json, progress, say, warn
from veilface_tools.lists.columns import ROLES, Choices
from veilface_tools.syncing import applying, difference, staff_list
from veilface_tools.syncing.links import Links
from veilface_tools.syncing.report import Action, Line, Report

app = typer.Typer()


@app.command()
def sync(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="An xlsx or a CSV, with a row for each person.")],
    engine: Engine,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")] = False,
    remove_up_to: Annotated[int, typer.Option(min=0, help="Remove this many, even if that is over a tenth.")] = 0,
    keep_absent: Annotated[bool, typer.Option("--keep-absent", help="Remove no one for being absent.")] = False,
    column: Annotated[list[str] | None, typer.Option(help=f"ROLE=HEADING. Repeatable: {', '.join(ROLES)}.")] = None,
    attribute: Annotated[list[str] | None, typer.Option(help="A column to store: HEADING or KEY=HEADING.")] = None,
    status: Statuses = None,
    date_order: DateOrder = None,
    timezone: ListsZone = None,
    id_prefix: Annotated[str, typer.Option(help="Put before each id, where two lists use the same numbers.")] = "",
    photos: Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="A folder of ID.jpg.")] = None,
    keep_photo: KeepPhoto = True,
    links: Annotated[Path | None, typer.Option(help="A new file for invitations' links, or a folder for one.")] = None,
    link_url: Annotated[str | None, typer.Option(help="Where people reach Veilface, if not VEILFACE_URL.")] = None,
    days: Annotated[float, typer.Option(min=0.01, max=36_500, help="For which an invitation is good.")] = 14,
    sheet: SheetName = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Make an engine's people agree with a staff list: invite, update and withdraw. Exits with 1 if any row failed."""
    zone = zone_named(timezone)
    with_no_retries, client = connect(), connect(RETRIES)  # So that a wrong URL is told at once.
    with_no_retries.engine(engine)
    of_doors = [key for door in client.doors(engine=engine) for rule in door.rules for key in rule.attributes]
    attributes = pairs("--attribute", [text if "=" in text else f"{text}={text}" for text in attribute or ()])
    choices = Choices(pairs("--column", column), attributes, of_doors)
    settings = staff_list.Settings(
        choices, pairs("--status", status), date_order, zone, id_prefix, photos, encoding, sheet
    )
    listed = staff_list.read(path, settings)
    warn_if_guessed(encoding, listed.reading.encoding)
    found = difference.find(client, engine, listed, keep_absent, remove_up_to)
    written = Links(_links_path(links, engine), link_url or client.url)
    if dry_run:
        lines = [applying.foresee(item) for item in found.items]
    elif found.refusal:
        raise Explained(found.refusal)
    else:
        if any(map(applying.needs_link, found.items)) or any(map(applying.needs_photo, found.items)):
            _require_free(written.path)
        try:
            with progress() as bar:
                advance = partial(bar.advance, bar.add_task("Syncing", total=len(found.items)))
                lines = applying.Run(client, engine, written, days, keep_photo, advance).carry_out(found.items)
        except BaseException:
            kept = f" The links so far are in {written.path}." if written.is_on_disk else ""
            warn(f"The sync was cut short. Run it again to finish.{kept}")
            raise
    lines = sorted([*listed.unread, *lines, *found.left_alone], key=lambda line: (line.row is None, line.row))
    report = Report(
        dry_run=dry_run,
        reading=listed.reading,
        counts=dict.fromkeys(get_args(Action), 0) | Counter(line.action for line in lines),
        without_external_id=found.without_external_id,
        kept_in_doubt=found.kept_in_doubt,
        lines=[line for line in lines if line.detail or line.action not in ("unchanged", "waiting")],
        links=str(written.path) if written.count else None,
        refusal=found.refusal,
    )
    print_json(report) if as_json else _tell(report)
    if report.counts["failed"] or report.kept_in_doubt or report.refusal:
        raise typer.Exit(1)


def _links_path(given: Path | None, engine: str) -> Path:
    if given and not given.is_dir():
        return given
    stem = (given or Path()) / f"invitations-{engine}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}.csv") for number in count(1))
    return next(path for path in names if not os.path.lexists(path))


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise Explained(f"{path} exists, and its links may not have been sent. Give --links a new name, or a folder.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise Explained(f"The invitations' links cannot be written in {path.parent}. Give --links another place.")


def _tell(report: Report) -> None:
    reading = report.reading
    if report.lines:
        say(*map(_in_words, report.lines), "")
    used = [f"`{heading}` as {role}" for role, heading in reading.columns.items()]
    used += [f"`{heading}` as the attribute {key}" for key, heading in reading.attributes.items()]
    say(f"Read {', '.join(used)}{f', from the sheet `{reading.sheet}`' if reading.sheet else ''}.")
    if not reading.columns.keys().isdisjoint(("start", "end", "until")):
        order = {"dmy": " The day comes first.", "mdy": " The month comes first."}.get(reading.date_order or "", "")
        say(f"The dates' time zone is {reading.timezone}.{order}")
    if reading.left_out:
        say(f"Left out {', '.join(f'`{heading}`' for heading in reading.left_out)}. --attribute stores a column.")
    if report.without_external_id:
        say(f"Left alone, with no external id: {report.without_external_id:,}.")
    if report.kept_in_doubt:
        say(f"Left alone, since a row that was not read may be theirs: {report.kept_in_doubt:,}.")
    counts = ", ".join(f"{number:,} {action}" for action, number in report.counts.items() if number)
    say(f"A dry run, so nothing was changed. It would be: {counts}." if report.dry_run else f"Done: {counts}.")
    if report.links:
        say(f"The invitations' links are in {report.links}. Send each to its owner, then delete the file.")
    if report.refusal:
        warn(report.refusal)


def _in_words(line: Line) -> str:
    who = " ".join(filter(None, (line.external_id, line.name, f"(row {line.row})" if line.row else "(not listed)")))
    changes = "; ".join(
        f"{c.field} from {to_json(c.before).decode()} to {to_json(c.after).decode()}" for c in line.changes
    )
    return ": ".join(filter(None, (f"{line.action:<9} {who}", changes, line.detail)))
