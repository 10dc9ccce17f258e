import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from veilface import api
from veilface.client import Client
from veilface.errors import Explained
from veilface_tools.cli.options import Encoding, Json, KeepPhoto, connect, pairs, zone_named
from veilface_tools.cli.output import progress, say, warn
from veilface_tools.importing import Outcome, headings
from veilface_tools.importing.archive import import_archive
from veilface_tools.importing.folder import read_folder
from veilface_tools.importing.npz import Archive
from veilface_tools.importing.people import import_listed
from veilface_tools.importing.table import Settings, read_table
from veilface_tools.lists.dates import Order

app = typer.Typer()

# Each is a second later, which is long enough for a service to be restarted, or when a key's rate limit allows.
RETRIES = 8
SheetName = Annotated[str | None, typer.Option(help="A workbook's, if several could be meant.")]
Statuses = Annotated[list[str] | None, typer.Option(help="WORD=active, WORD=suspended or WORD=left.")]
DateOrder = Annotated[Order | None, typer.Option(help="Whether 03/04 has the day or the month first.")]
ListsZone = Annotated[str | None, typer.Option(help="Of the list's dates. By default, this machine's.")]


@app.command("import")
def import_people(
    path: Annotated[Path, typer.Argument(help="A folder of Name/photo.jpg, a CSV or xlsx, or an .npz of embeddings.")],
    engine: Annotated[list[str], typer.Option("--engine", "-e", help="The engine's id. Repeatable, for photos.")],
    keep_photo: KeepPhoto = True,
    column: Annotated[
        list[str] | None, typer.Option(help=f"ROLE=HEADING. Repeatable: {', '.join(headings.ROLES)}.")
    ] = None,
    status: Statuses = None,
    date_order: DateOrder = None,
    timezone: ListsZone = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    include_erased: Annotated[
        bool, typer.Option("--include-erased", help="Also people and photos that were erased, who have agreed anew.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Enrol many people. Run it again to go on; it skips what is enrolled or erased. Exits with 1 if any failed."""
    settings = Settings(
        encoding, sheet, pairs("--column", column), pairs("--status", status), date_order, zone_named(timezone)
    )
    engines = list(map(connect().engine, dict.fromkeys(engine)))  # With no retries, so a wrong URL is told at once.
    counts = Counter(dict.fromkeys(("enrolled", "added", "skipped", "failed"), 0))
    reported: dict[str, list[dict[str, str]]] = {"failures": [], "notices": []}
    total, outcomes = _start(connect(RETRIES), engines, path, settings, keep_photo, include_erased)
    try:
        with progress() as bar:
            for outcome in bar.track(outcomes, total, description="Importing"):
                counts[outcome.status] += 1
                if outcome.code:
                    reported["failures" if outcome.status == "failed" else "notices"].append(asdict(outcome))
                    warn(f"{outcome.source}: {outcome.code}: {outcome.detail}")
    except BaseException:
        warn(f"The import stopped after {counts.total():,} of {total:,}. Run it again to go on.", _summary(counts))
        raise
    print(json.dumps({**counts, **reported})) if as_json else say(_summary(counts))
    if counts["failed"]:
        raise typer.Exit(1)


def warn_if_guessed(asked: str | None, encoding: str) -> None:
    if not asked and encoding == "cp1252":
        warn("The file is not Unicode, so it is read as Western European. For another script, give --encoding.")


def _summary(counts: Counter[str]) -> str:
    return (
        f"Enrolled {counts['enrolled']:,} people, and added {counts['added']:,} further photos. Skipped "
        f"{counts['skipped']:,} that were enrolled already, beyond a person's limit, or named above. "
        f"{counts['failed']:,} failed."
    )


def _start(
    client: Client, engines: Sequence[api.Engine], path: Path, settings: Settings, keep: bool, include_erased: bool
) -> tuple[int, Iterator[Outcome]]:
    """How many outcomes there will be, and each as it comes."""
    if path.is_dir():
        people, others = read_folder(path)
    elif path.suffix.lower() in (".npz", ".npy"):
        if len(engines) > 1:
            raise Explained("Embeddings are imported into one engine. Give --engine once.")
        archive = Archive(path)
        return len(archive.external_ids), import_archive(client, engines[0], archive, include_erased)
    else:
        table = read_table(path, settings)
        people, others = table.people, table.others
        warn_if_guessed(settings.encoding, table.encoding)
        warn(f"Reading {', '.join(f'`{heading}` as {role}' for role, heading in table.roles.items())}.")
    if any(person.access for person in people) and {"desk", "manage", "admin"}.isdisjoint(client.whoami().scopes):
        raise Explained(
            "The list sets when people may come in, which takes a key with `desk` too. "
            "To keep a column as a mere attribute, give it no role, as with --column until=."
        )
    total, engine_ids = len(others) + sum(len(person.photos) for person in people), [each.id for each in engines]
    return total, itertools.chain(others, import_listed(client, engine_ids, people, keep, include_erased))
