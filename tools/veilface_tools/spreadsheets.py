"""Tables as spreadsheets save them: any usual encoding and separator, with titles above and blanks around."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from veilface.errors import Explained

_SEPARATORS = ",;\t|"
# Told apart with certainty. Among all code pages, a few names are too little to go by.
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MAX_TITLE_ROWS = 20
_GUARDED = re.compile(r'="(.*)"|\'([=+@-].*)', re.DOTALL)


@dataclass(frozen=True, repr=False)
class Sheet:
    encoding: str
    header: list[str]
    # By the row number that a spreadsheet shows. A row is at least as long as the header.
    rows: dict[int, list[str]]


def plain(heading: str) -> str:
    """`External ID`, `external_id` and `external-id` are one column."""
    return re.sub(r"[\W_]", "", heading.casefold())


def read(path: Path, is_header: Callable[[list[str]], bool], expected: str, encoding: str | None = None) -> Sheet:
    """`is_header` gets a row's `plain` cells."""
    text, encoding = _text(path, encoding)
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        try:
            for number, header in rows:
                if is_header([plain(cell) for cell in header]) or number > _MAX_TITLE_ROWS:
                    break
            else:
                continue
        except Explained:
            continue
        if number <= _MAX_TITLE_ROWS:
            body = {n: cells + [""] * (len(header) - len(cells)) for n, cells in rows if any(cells) and cells != header}
            return Sheet(encoding, header, body)
    raise Explained(
        f"{path} has no header row with {expected}. "
        "If it is a workbook, or in an unusual encoding, save it as CSV UTF-8 or give --encoding."
    )


def _text(path: Path, encoding: str | None) -> tuple[str, str]:
    if not encoding:
        guess = charset_normalizer.from_path(path, cp_isolation=_USUAL_ENCODINGS).best()
        return (str(guess), guess.encoding) if guess else ("", "")
    try:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError):
        raise Explained(f"{path} cannot be read as {encoding}.") from None


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Excel reads a first line of `sep=;`, and does not show it.
    lines = io.StringIO(re.sub(r"\Asep=.(\r\n?|\n)", "", text).rstrip("\x1a"), newline="").readlines()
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
