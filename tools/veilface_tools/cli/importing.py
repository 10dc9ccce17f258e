import itertools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from veilface import api
from veilface.client import Client
from veilface_tools.cli.options import Encoding, Engine, Json, KeepPhoto, connect
from veilface_tools.cli.output import progress, say, warn
from veilface_tools.importing import Outcome
from veilface_tools.importing.archive import import_archive
from veilface_tools.importing.folder import read_folder
from veilface_tools.importing.npz import Archive
from veilface_tools.importing.people import import_listed
from veilface_tools.importing.table import read_table

app = typer.Typer()

RETRIES = 8  # A second apart: long enough for a service to be restarted.

SheetName = Annotated[str | None, typer.Option(help="A workbook's, if several could be meant.")]


@app.command("import")
def import_people(
    path: Annotated[Path, typer.Argument(help="A folder of Name/photo.jpg, a CSV or xlsx, or an .npz of embeddings.")],
    engine: Engine,
    keep_photo: KeepPhoto = True,
    encoding: Encoding = None,
    sheet: SheetName = None,
    include_erased: Annotated[
        bool, typer.Option("--include-erased", help="Also people and photos that were erased, who have agreed anew.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Enrol many people. Run it again to go on; it skips what is enrolled or erased. Exits with 1 if any failed."""
    target = connect().engine(engine)  # With no retries, so that a wrong URL is told at once.
    counts = Counter(dict.fromkeys(("enrolled", "added", "skipped", "failed"), 0))
    reported: dict[str, list[dict[str, str]]] = {"failures": [], "notices": []}
    with progress() as bar:
        total, outcomes = _start(connect(RETRIES), target, path, keep_photo, encoding, sheet, include_erased)
        for outcome in bar.track(outcomes, total, description="Importing"):
            counts[outcome.status] += 1
            if outcome.code:
                reported["failures" if outcome.status == "failed" else "notices"].append(asdict(outcome))
                warn(f"{outcome.source}: {outcome.code}: {outcome.detail}")
    if as_json:
        print(json.dumps({**counts, **reported}))
    else:
        say(
            f"Enrolled {counts['enrolled']:,} people, and added {counts['added']:,} further photos. Skipped "
            f"{counts['skipped']:,} that were enrolled already, erased, or beyond a person's limit. "
            f"{counts['failed']:,} failed."
        )
    if counts["failed"]:
        raise typer.Exit(1)


def warn_if_guessed(asked: str | None, encoding: str) -> None:
    if not asked and encoding == "cp1252":
        warn("The file is not Unicode, so it is read as Western European. For another script, give --encoding.")


def _start(
    client: Client,
    engine: api.Engine,
    path: Path,
    keep_photos: bool,
    encoding: str | None,
    sheet: str | None,
    include_erased: bool,
) -> tuple[int, Iterator[Outcome]]:
    """How many outcomes there will be, and each as it comes."""
    if path.is_dir():
        people, failures = read_folder(path)
    elif path.suffix.lower() in (".npz", ".npy"):
        archive = Archive(path)
        return len(archive.external_ids), import_archive(client, engine, archive, include_erased)
    else:
        table = read_table(path, encoding, sheet)
        people, failures = table.people, table.failures
        warn_if_guessed(encoding, table.encoding)
    total = len(failures) + sum(len(person.photos) for person in people)
    return total, itertools.chain(failures, import_listed(client, engine.id, people, keep_photos, include_erased))
