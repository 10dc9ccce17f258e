"""Tables as spreadsheets save them: xlsx, or CSV in any usual encoding and separator, with titles and blanks."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from veilface.errors import Explained
from veilface.files import read_at_most
from veilface_tools.lists import workbooks

_SEPARATORS = ",;\t|"
# Told apart with certainty. Among all code pages, a few names are too little to go by.
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MAX_TITLE_ROWS = 20
_MAX_BYTES = 64 << 20
# What a spreadsheet makes of a long number, after throwing its last digits away.
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_GUARDED = re.compile(r'="(.*)"|\'([=+@-].*)', re.DOTALL)


@dataclass(frozen=True, repr=False)
class Sheet:
    encoding: str
    header: list[str]
    # By the row number that a spreadsheet shows. A row is at least as long as the header.
    rows: dict[int, list[str]]
    # In a workbook.
    name: str | None = None


def plain(heading: str) -> str:
    """`External ID`, `external_id` and `external-id` are one column, as are `Staff #` and `Staff no.`."""
    return re.sub(r"[\W_]", "", re.sub(r"#$", "no", heading.casefold()))


def read(
    path: Path,
    is_header: Callable[[list[str]], bool],
    expected: str,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    """`is_header` gets a row's `plain` cells."""
    content = read_at_most(path, _MAX_BYTES, "a list. Export fewer rows or columns")
    if workbooks.is_workbook(content):
        return _from_workbook(path, content, is_header, expected, sheet)
    if sheet is not None:
        raise Explained(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    text, encoding = _text(path, content, encoding)
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        try:
            header = _header(rows, is_header)
        except Explained:
            continue
        if header:
            return Sheet(encoding, header, _body(path, header, rows))
    raise Explained(
        f"{path} has no header row with {expected}. "
        "If it is in an unusual encoding, save it as CSV UTF-8 or give --encoding."
    )


def _from_workbook(
    path: Path, content: bytes, is_header: Callable[[list[str]], bool], expected: str, only: str | None
) -> Sheet:
    found = []
    for name, grid in workbooks.sheets(path, content, only):
        rows = ((number, [_cell(cell) for cell in cells]) for number, cells in enumerate(grid, 1))
        if header := _header(rows, is_header):
            found.append(Sheet("xlsx", header, _body(path, header, rows), name))
    if not found:
        raise Explained(
            f"{path} has no header row with {expected}, in {f'the sheet `{only}`' if only else 'any sheet'}."
        )
    if len(filled := [sheet for sheet in found if sheet.rows]) > 1:
        names = ", ".join(f"`{sheet.name}`" for sheet in filled)
        raise Explained(f"Several sheets of {path} could be the list: {names}. Say which with --sheet.")
    return (filled or found)[0]


def _header(rows: Iterator[tuple[int, list[str]]], is_header: Callable[[list[str]], bool]) -> list[str] | None:
    """Leaves `rows` at the one below it."""
    candidates = (cells for _, cells in islice(rows, _MAX_TITLE_ROWS))
    return next((cells for cells in candidates if is_header([plain(cell) for cell in cells])), None)


def _body(path: Path, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> dict[int, list[str]]:
    body = {}
    for number, cells in rows:
        if any(cells) and cells != header:
            body[number] = cells + [""] * (len(header) - len(cells))
            if len(body) * len(header) > workbooks.MAX_CELLS:
                raise Explained(f"{path} has over {workbooks.MAX_CELLS:,} cells. Export fewer rows or columns.")
    return body


def _text(path: Path, content: bytes, encoding: str | None) -> tuple[str, str]:
    if not encoding:
        guess = charset_normalizer.from_bytes(content, cp_isolation=_USUAL_ENCODINGS).best()
        return (str(guess), guess.encoding) if guess else ("", "")
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError):
        raise Explained(f"{path} cannot be read as {encoding}.") from None


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Excel reads a first line of `sep=;`, and does not show it.
    lines = io.StringIO(re.sub(r"\Asep=.(\r\n?|\n)", "", text).rstrip("\x1a"), newline="").readlines()
    csv.field_size_limit(_MAX_BYTES)  # An overlong cell is its row's fault, and no one else's.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    number = start = 0
    try:
        for cells in reader:
            # A stray quotation mark swallows the rows up to the next one, so a row of several lines must be exact.
            if reader.line_num > start + 1:
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            number, start = number + 1, reader.line_num
            yield number, [_cell(cell) for cell in cells]
    except csv.Error:
        raise Explained(f"Row {number + 1} opens a quotation mark that is not properly closed.") from None


def _cell(text: str) -> str:
    """Without the guards that keep a spreadsheet from reading text as a number or a formula."""
    text = unicodedata.normalize("NFC", text.strip())
    guarded = _GUARDED.fullmatch(text)
    return (guarded[1] or guarded[2] or "") if guarded else text


def as_text(value: object) -> str:
    """A cell that no spreadsheet takes for a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
