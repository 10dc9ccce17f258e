"""The ways in which one external id comes out of different programs."""

import re
from unicodedata import normalize

_NUMBER = re.compile(r"0*([0-9]+)(?:\.0)?")
_WIDEST_PADDING = 12


def of(external_id: str) -> list[str]:
    """The one that was given comes first. A spreadsheet drops the zeros of `001001`, and pandas writes `1001.0`."""
    if number := _NUMBER.fullmatch(external_id):
        padded = (number[1].zfill(width) for width in range(len(number[1]), _WIDEST_PADDING + 1))
        return list(dict.fromkeys([external_id, number[1], f"{number[1]}.0", *padded]))
    cases = external_id, external_id.lower(), external_id.upper()
    return list(dict.fromkeys([*cases, *(normalize(form, case) for case in cases for form in ("NFC", "NFD"))]))
