"""The ways in which one external id comes out of different programs."""

import re
from string import digits
from unicodedata import normalize

_NUMBER = re.compile(r"0*([0-9]+)(?:\.0)?")
_LAST_WORD = re.compile(r"(?<![^\W\d_])[^\W\d_]+(?=[\W\d_]*$)")
_WIDEST_PADDING = 12


def of(external_id: str) -> list[str]:
    """The one that was given comes first. A spreadsheet drops the zeros of `001001`, and pandas writes `1001.0`."""
    if number := _NUMBER.fullmatch(external_id):
        return list(dict.fromkeys([external_id, f"{number[1]}.0", *_padded(number[1])]))
    cases = [external_id, external_id.lower(), external_id.upper()]
    if word := _LAST_WORD.search(external_id):  # What comes before it may be a list's prefix, which does not vary.
        before, after = external_id[: word.start()], external_id[word.end() :]
        cases += [before + case(word[0]) + after for case in (str.lower, str.upper, str.capitalize)]
    accents = (normalize(form, case) for case in cases for form in ("NFC", "NFD"))
    # Each spelling costs a keyed hash for every row, so cases and paddings are not combined.
    return list(dict.fromkeys([*cases, *accents, *_padded(external_id)]))


def _padded(external_id: str) -> list[str]:
    """With each count of zeros before the number that it ends in."""
    stem = external_id.rstrip(digits)
    if stem == external_id:
        return []
    number = external_id[len(stem) :].lstrip("0") or "0"
    return [stem + number, *(stem + number.zfill(width) for width in range(len(number) + 1, _WIDEST_PADDING + 1))]
