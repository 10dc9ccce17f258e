"""Writing an xlsx file, with the shared strings, dates and errors that Excel would."""

import zipfile
from datetime import date, datetime, time
from xml.sax.saxutils import escape, quoteattr

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_STYLES = (
    f'<styleSheet {_MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="22"/></cellXfs></styleSheet>'
)


def write_workbook(path, sheets, hidden=()):
    """`sheets` has each one's rows by its name, or its cells by their references."""
    strings = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        listed, related = [], []
        for n, (name, rows) in enumerate(sheets.items(), 1):
            cells = rows if isinstance(rows, dict) else _by_reference(rows)
            data = "".join(f"<row>{_cell(where, value, strings)}</row>" for where, value in cells.items())
            file.writestr(
                f"xl/worksheets/sheet{n}.xml", f"<worksheet {_MAIN}><sheetData>{data}</sheetData></worksheet>"
            )
            state = "hidden" if name in hidden else "visible"
            listed.append(f'<sheet name={quoteattr(name)} sheetId="{n}" state="{state}" r:id="rId{n}"/>')
            related.append((n, "worksheet", f"worksheets/sheet{n}.xml"))
        book = f'<workbook {_MAIN} xmlns:r="{_KINDS}"><sheets>{"".join(listed)}</sheets></workbook>'
        shared = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
        file.writestr("xl/workbook.xml", book)
        file.writestr("xl/styles.xml", _STYLES)
        file.writestr("xl/sharedStrings.xml", f"<sst {_MAIN}>{shared}</sst>")
        file.writestr("xl/_rels/workbook.xml.rels", _relationships(related))
        file.writestr("_rels/.rels", _relationships([(1, "officeDocument", "xl/workbook.xml")]))
    return path


def _by_reference(rows):
    return {
        f"{chr(ord('A') + place)}{number}": value
        for number, row in enumerate(rows, 1)
        for place, value in enumerate(row)
        if value not in (None, "")
    }


def _cell(where, value, strings):
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        days = (moment - datetime.combine(date(1899, 12, 30), time())).total_seconds() / 86400
        return f'<c r="{where}" s="{1 + isinstance(value, datetime)}"><v>{days}</v></c>'
    if isinstance(value, bool):
        return f'<c r="{where}" t="b"><v>{value:d}</v></c>'
    if not isinstance(value, str):
        return f'<c r="{where}"><v>{value}</v></c>'
    if value.startswith("#"):
        return f'<c r="{where}" t="e"><v>{value}</v></c>'
    return f'<c r="{where}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'


def _relationships(parts):
    each = "".join(f'<Relationship Id="rId{n}" Type="{_KINDS}/{kind}" Target="{to}"/>' for n, kind, to in parts)
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{each}</Relationships>'
