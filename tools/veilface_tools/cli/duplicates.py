import re
from typing import Annotated

import typer

from veilface import api
from veilface.client import ApiError, options
from veilface_tools.cli.options import Json, connect
from veilface_tools.cli.output import progress, say, show, show_list, show_notices, show_receipt, table, warn

app = typer.Typer(name="duplicates", no_args_is_help=True, help="Find two records of one person, and merge them.")

Side = Annotated[api.Side | None, typer.Option(help="Which record's to keep, if they differ.")]


@app.command("list")
def list_pairs(
    engine: str,
    dismissed: Annotated[bool, typer.Option("--dismissed", help="Those that were said to be two people.")] = False,
    as_json: Json = False,
) -> None:
    """List the pairs of people whom an engine takes for each other."""
    client = connect(retries=5)
    pairs = client.duplicates(engine, dismissed=dismissed)
    if as_json:
        return show_list(pairs, as_json, [])

    def named(person_id: str) -> list[str | None]:
        person = client.person(person_id)
        return [person_id, person.name or person.external_id]

    rows = ([pair.id, *named(pair.person_id), *named(pair.other_id)] for pair in pairs)
    return table(["id", "person_id", "name", "other_id", "other_name"], rows)


@app.command()
def scan(
    engine: str,
    cursor: Annotated[str | None, typer.Option(help="Go on from where a scan was cut short.")] = None,
    as_json: Json = False,
) -> None:
    """Search an engine for each of its kept photos. It cannot compare two people who have none."""
    client = connect(retries=30)
    total = api.Scan(photos=0, unusable_photos=0, found=0, next_cursor=cursor)
    with progress() as bar:
        task = bar.add_task("Searching", total=client.engine(engine).templates)
        try:
            for step in client.scan_for_duplicates(engine, cursor):
                sums = {
                    name: getattr(total, name) + getattr(step, name) for name in ("photos", "unusable_photos", "found")
                }
                total = step.model_copy(update=sums)
                bar.update(task, completed=total.photos)
        finally:
            if total.next_cursor != cursor and total.next_cursor:
                warn(f"The scan is not done. To go on, give --cursor {total.next_cursor}")
    found = f"Searched for {total.photos:,} photos, and found {total.found:,} new pairs."
    show(total, as_json, f"{found} `veilface duplicates list {engine}` shows every pair.")
    if total.people_without_photo:
        warn(f"{total.people_without_photo:,} people have no kept photo. No two of those were compared.")
    if total.unusable_photos:
        warn(f"{total.unusable_photos:,} kept photos are damaged, or show no usable face.")


@app.command()
def dismiss(engine: str, pair: Annotated[str, typer.Argument(help="Its id, from `list`.")]) -> None:
    """Say that a pair is two people, such as twins."""
    connect().dismiss_duplicate(engine, pair)
    say("Dismissed. The engine may still take them for each other.")


@app.command()
def merge(
    kept: Annotated[str, typer.Argument(help="The id of the record to keep.")],
    other: Annotated[str, typer.Argument(help="The id of the record that ends.")],
    name_from: Side = None,
    external_id_from: Side = None,
    attributes_from: Side = None,
    erase_photo: Annotated[list[str] | None, typer.Option(help="Repeatable. At most five can stay.")] = None,
    even_if_unlike: Annotated[
        bool, typer.Option("--even-if-unlike", help="An admin's word that they are one.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Give one record all that another record of the same person has. It cannot be undone."""
    sides = options.Merge(name_from=name_from, external_id_from=external_id_from, attributes_from=attributes_from)
    try:
        merged = connect().merge(
            kept, other, **sides | options.Merge(erase_photos=erase_photo or [], even_if_unlike=even_if_unlike)
        )
    except ApiError as error:
        if error.reason != "details_differ":
            raise
        flags = re.sub(r"`(\w+_from)`", lambda field: "--" + field[1].replace("_", "-"), error.detail)
        raise ApiError(error.code, flags, error.status, error.reason) from None
    show(merged, as_json, f"Merged into {merged.person.id}, who has {len(merged.person.photos)} photos.")
    for receipt in () if as_json else merged.erasures:
        show_receipt(receipt, as_json, f"Erased photo {receipt.photo_id}")
    show_notices(merged.notices)
