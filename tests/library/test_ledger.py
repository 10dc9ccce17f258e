import json
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.errors import Explained
from veilface.runtime.ledger import Ledger
from veilface_auth.model.pseudonyms import Pseudonyms
from veilface_tools.lists.spreadsheets import as_text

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


def test_no_flipped_bit_turns_a_line_into_another_deed_or_none(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.append(LINES[:1])
    whole = ledger.path.read_bytes()
    for at, bit in product(range(len(whole)), range(8)):
        ledger.path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
        with suppress(Explained):
            # With the name `crc` itself spoilt, it passes for an earlier release's.
            (line,) = ledger.lines()
            assert json.loads(line).items() >= json.loads(LINES[0]).items()
    ledger.path.write_bytes(whole.replace(b'"0"', b'"7"'))
    with pytest.raises(Explained, match="Line 1"):
        list(ledger.lines())


@pytest.mark.parametrize("has_crc", [True, False])
def test_a_whole_last_line_with_no_end_is_read_and_kept(tmp_path, has_crc):
    ledger = Ledger(tmp_path)
    ledger.append(LINES[:2])
    ledger.path.write_text(ledger.path.read_text().rstrip() if has_crc else "\n".join(LINES[:2]))
    assert list(ledger.lines()) == LINES[:2]
    ledger.append(LINES[2:])
    assert list(ledger.lines()) == LINES


def test_of_two_lines_about_one_deed_the_first_counts(tmp_path):
    ledger = Ledger(tmp_path)
    again, receipt = (json.dumps(json.loads(LINES[0]) | change) for change in ({"more": 1}, {"kind": "receipt"}))
    ledger.add_new([LINES[0], again])
    ledger.add_new([again, receipt])
    assert list(ledger.lines()) == [LINES[0], receipt]


@given(st.uuids(), st.binary(min_size=32, max_size=32))
def test_a_pseudonym_is_undone_only_by_its_own_engine(real, key):
    pseudonym = Pseudonyms(key).hide(str(real))
    assert Pseudonyms(key).reveal(pseudonym) == str(real) != Pseudonyms(bytes(b ^ 1 for b in key)).reveal(pseudonym)


def test_an_exported_cell_is_never_a_formula():
    assert [as_text(value) for value in ("=1+1", " @x", "plain", None, 7)] == ["'=1+1", "' @x", "plain", "", "7"]
