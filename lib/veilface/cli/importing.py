import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from veilface.cli.options import Engine, Json, KeepPhoto, connect
from veilface.cli.output import progress, say, warn
from veilface.importing.archive import Archive, import_archive
from veilface.importing.folder import import_folder

app = typer.Typer()

_RETRIES = 8  # A second apart: long enough for a service to be restarted.


@app.command("import")
def import_people(
    path: Annotated[Path, typer.Argument(help="A folder of Name/photo.jpg, or an .npz of embeddings.")],
    engine: Engine,
    keep_photo: KeepPhoto = True,
    as_json: Json = False,
) -> None:
    """Enrol many people. Run it again to go on; it skips who is registered. Exits with 1 if any failed."""
    with connect() as client:
        target = client.engine(engine)
    counts = Counter(dict.fromkeys(("enrolled", "added", "skipped", "failed"), 0))
    failures = []
    with connect(_RETRIES) as client, progress() as bar:
        if path.is_dir():
            total, outcomes = import_folder(client, engine, path, keep_photos=keep_photo)
        else:
            archive = Archive.read(path)
            total, outcomes = len(archive.external_ids), import_archive(client, target, archive)
        for outcome in bar.track(outcomes, total, description="Importing"):
            counts[outcome.status] += 1
            if outcome.status == "failed":
                failures.append(asdict(outcome))
                warn(f"{outcome.source}: {outcome.code}: {outcome.detail}")
    if as_json:
        print(json.dumps({**counts, "failures": failures}))
    else:
        say(
            f"Enrolled {counts['enrolled']:,} people, and added {counts['added']:,} further photos. Skipped "
            f"{counts['skipped']:,} of people already registered or at their limit. {counts['failed']:,} failed."
        )
    if failures:
        raise typer.Exit(1)
