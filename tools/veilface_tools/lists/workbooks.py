"""An xlsx file's sheets, as the text that a CSV of them would hold."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from veilface.errors import Explained

_MAX_UNPACKED_BYTES = 256 << 20
# Calamine makes room for every cell above and to the left of the furthest one that has a value.
MAX_CELLS = 10_000_000
_CELL_WITH_VALUE = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]{1,3})([0-9]{1,10})["'][^<>]*(?<!/)>""")
_ERROR_CELL = re.compile(rb"""([<:]c\s[^<>]*?\bt=)["']e["']""")
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


def is_workbook(content: bytes) -> bool:
    """A zip, as xlsx is, or the container of xls and of any workbook with a password."""
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def sheets(path: Path, content: bytes, only: str | None) -> Iterator[tuple[str, list[list[str]]]]:
    """Each one's name and rows. One that is hidden is read only by name."""
    try:
        with load_workbook(_checked(path, content)) as book:
            kept = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if only is None:
                names = [each.name for each in kept if each.visible == SheetVisibleEnum.Visible]
            elif not (names := [each.name for each in kept if each.name.casefold() == only.casefold()]):
                raise Explained(f"{path} has no sheet `{only}`. It has: {', '.join(each.name for each in kept)}.")
            for name in names:
                rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                yield name, [[_text(value) for value in row] for row in rows]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, RuntimeError):
        raise Explained(
            f"{path} is not a whole xlsx workbook, or it has a password. Save it as xlsx with none, or as CSV."
        ) from None


def _checked(path: Path, content: bytes) -> io.BytesIO:
    """A copy in which errors such as #N/A are text. Calamine would give them as blanks, which clear a date."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy, "w") as target:
        source.getinfo("xl/workbook.xml")
        parts = [part for part in source.infolist() if part.filename.lower().endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > _MAX_UNPACKED_BYTES:
            raise Explained(f"{path} unpacks to over {_MAX_UNPACKED_BYTES >> 20} MB. Export fewer rows or columns.")
        for part in parts:
            with source.open(part) as file:
                xml = file.read(part.file_size)
            _require_compact(path, xml)
            target.writestr(part.filename, _ERROR_CELL.sub(rb'\1"str"', xml) if b">#" in xml else xml)
    copy.seek(0)
    return copy


def _require_compact(path: Path, xml: bytes) -> None:
    columns, last_row = {b"A"}, 0
    for cell in _CELL_WITH_VALUE.finditer(xml):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    letters = max((column.upper() for column in columns), key=lambda column: (len(column), column))
    if last_row * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) > MAX_CELLS:
        raise Explained(
            f"A sheet of {path} reaches to column {letters.decode()} and row {last_row:,}, which is over "
            f"{MAX_CELLS:,} cells. Delete stray cells, or export fewer columns."
        )


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}" if abs(value) < _EXACT_BELOW else f"{value:.5E}"
    return value.isoformat(" ", "seconds") if isinstance(value, datetime) else str(value)
