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

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    out.print(_printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    err.print(_printable(text), style="yellow", soft_wrap=True)


def show(document: BaseModel, as_json: bool, text: str | None = None) -> None:
    """With no text, a reader gets the JSON too, indented."""
    if as_json:
        print(document.model_dump_json())
    else:
        say(document.model_dump_json(indent=2) if text is None else text)


def show_notices(notices: Iterable[api.Notice]) -> None:
    for notice in notices:
        warn(f"note: {notice.detail}")


def end_if_json(report: BaseModel, as_json: bool) -> None:
    """For a command that goes on to lay its report out in tables."""
    if as_json:
        print(report.model_dump_json(indent=2))
        raise typer.Exit


def show_list(items: Iterable[BaseModel], as_json: bool, columns: Sequence[str]) -> None:
    if as_json:
        print(to_json({"items": list(items), "next_cursor": None}).decode())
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
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def show_receipt(receipt: api.Receipt, as_json: bool, deed: str) -> None:
    show(receipt, as_json, f"{deed}. Receipt {receipt.id}: {receipt.state}")
    for engine in receipt.unconfirmed_engines:
        warn(f"The vendor of {engine} has not confirmed it yet. See `veilface engines deliveries {engine}`.")
