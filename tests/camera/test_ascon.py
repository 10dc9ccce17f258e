import pytest
from cryptography.exceptions import InvalidTag
from hypothesis import given
from hypothesis import strategies as st

from tests.support.known_answers import ascon_answers
from veilface import _ascon

sixteen = st.binary(min_size=16, max_size=16)


def test_all_1089_known_answers():
    for key, nonce, plaintext, associated, sealed in ascon_answers():
        assert _ascon.seal(key, nonce, associated, plaintext) == sealed
        assert _ascon.open(key, nonce, associated, sealed) == plaintext


@given(sixteen, sixteen, st.binary(min_size=1, max_size=70), st.binary(max_size=300), st.integers(0), st.integers(0, 3))
def test_any_changed_bit_is_refused(key, nonce, associated, plaintext, bit, which):
    parts = [key, nonce, associated, _ascon.seal(key, nonce, associated, plaintext)]
    assert _ascon.open(*parts) == plaintext
    size = len(parts[which])
    parts[which] = (int.from_bytes(parts[which]) ^ 1 << bit % (8 * size)).to_bytes(size)
    with pytest.raises(InvalidTag):
        _ascon.open(*parts)


def test_wrong_sizes_are_refused():
    with pytest.raises(ValueError, match="16 bytes"):
        _ascon.seal(bytes(15), bytes(16), b"", b"")
    with pytest.raises(InvalidTag):
        _ascon.open(bytes(16), bytes(16), b"", bytes(15))
