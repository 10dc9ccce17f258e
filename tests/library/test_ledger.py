import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.errors import Explained
from veilface.ledger import Ledger
from veilface.spreadsheets import as_text
from veilface_auth.keys.pseudonyms import Mask

LINES = [json.dumps({"version": 1, "id": str(number), "kind": "erasure"}) for number in range(3)]


def test_a_line_that_a_crash_cut_short_is_dropped_and_a_damaged_one_is_named(tmp_path):
    ledger = Ledger(tmp_path)
    for cut in range(len(LINES[1])):
        ledger.path.write_text(f"{LINES[0]}\n{LINES[1][:cut]}")
        assert list(ledger.lines()) == LINES[:1]
        ledger.append(LINES[1:])
        assert list(ledger.lines()) == LINES
    ledger.path.write_text(f"{LINES[0]}\n{LINES[1][:9]}\n{LINES[2]}\n")
    with pytest.raises(Explained, match="Line 2"):
        list(ledger.lines())


@given(st.uuids(), st.binary(min_size=32, max_size=32))
def test_a_pseudonym_is_undone_only_by_its_own_engine(real, key):
    pseudonym = Mask(key).hide(str(real))
    assert Mask(key).reveal(pseudonym) == str(real) != Mask(bytes(b ^ 1 for b in key)).reveal(pseudonym)


def test_an_exported_cell_is_never_a_formula():
    assert [as_text(value) for value in ("=1+1", " @x", "plain", None, 7)] == ["'=1+1", "' @x", "plain", "", "7"]
