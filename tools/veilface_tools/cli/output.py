"""Printing. Names and paths are users' text, so nothing here reads them as markup or lets them steer a terminal."""

import re
from collections.abc import Iterable, Sequence

import typer
from pydantic import BaseModel
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from veilface import api

# Besides C0: C1, the separators of lines and paragraphs, what turns text's direction, and bytes that are not UTF-8.
_STEERING = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE, _RAW_IN_JSON = re.compile(rf"[\x00-\x1f{_STEERING}]"), re.compile(f"[{_STEERING}]")
_LINE = re.compile(r"(\n?)(.*?)(\n?)\Z", re.DOTALL)

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(*lines: str, style: str | None = None) -> None:
    """A line may have an empty one before or after it. Any other break in it is a user's, and is not printed."""
    out.print(_joined(lines), style=style, soft_wrap=True)


def warn(*lines: str) -> None:
    err.print(_joined(lines), style="yellow", soft_wrap=True)


def print_json(document: object, indent: int | None = None) -> None:
    print(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(document, indent=indent).decode()))


def show(document: BaseModel, as_json: bool, *lines: str) -> None:
    """With no lines, a reader gets the JSON too, indented."""
    say(*lines) if lines and not as_json else print_json(document, None if as_json else 2)


def show_notices(notices: Iterable[api.Notice]) -> None:
    for notice in notices:
        warn(f"note: {notice.detail}")


def end_if_json(report: BaseModel, as_json: bool) -> None:
    """For a command that goes on to lay its report out in tables."""
    if as_json:
        print_json(report, 2)
        raise typer.Exit


def show_list(items: Iterable[BaseModel], as_json: bool, columns: Sequence[str]) -> None:
    if as_json:
        print_json({"items": list(items), "next_cursor": None})
    else:
        table(columns, ([getattr(item, column) for column in columns] for item in items))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        grid.add_column(column, overflow="fold", no_wrap=column == "id")
    for row in rows:
        grid.add_row(*map(_cell, row))
    # A pipe has no width, and a folded id could not be searched for.
    (out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=1000)).print(grid)


def progress() -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=err, transient=True, disable=not err.is_terminal)


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "" if value is None else printable(str(value))


def _joined(lines: Iterable[str]) -> str:
    return "\n".join(_LINE.sub(lambda parts: parts[1] + printable(parts[2]) + parts[3], line, 1) for line in lines)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def show_receipt(receipt: api.Receipt, as_json: bool, deed: str) -> None:
    show(receipt, as_json, f"{deed}. Receipt {receipt.id}: {receipt.state}")
    for engine in receipt.unconfirmed_engines:
        warn(f"The vendor of {engine} has not confirmed it yet. See `veilface engines deliveries {engine}`.")
