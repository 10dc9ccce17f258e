import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import seal_reference
from veilface.he import seal
from veilface.he.ciphertexts import Ciphertexts, Corrupt, Kind
from veilface.he.parameters import DEGREE, MODULUS

KEY = "0123456789abcdef" * 2


def random_block(count, seed=0):
    return Ciphertexts(
        KEY, Kind.TEMPLATES, np.random.default_rng(seed).integers(MODULUS, size=(count, 2, DEGREE), dtype="u8")
    )


GOOD = random_block(1).to_bytes()


def test_the_header_is_as_documented():
    assert GOOD[:32] == b"VFCT\x01\x01\x02\x00\x01\x00\x00\x00\x00\x00\x00\x00" + bytes.fromhex(KEY)
    assert len(GOOD) == 32 + 65536


@given(st.integers(1, 40), st.integers(0, 100))
def test_a_block_survives_its_trip_in_pieces(count, seed):
    block = random_block(count, seed)
    pieces = [Ciphertexts.parse(message, KEY, Kind.TEMPLATES) for message in block.messages()]
    assert np.array_equal(Ciphertexts.join(pieces).words, block.words)


def test_every_changed_bit_of_the_header_is_refused():
    for bit in range(32 * 8):
        changed = bytearray(GOOD)
        changed[bit // 8] ^= 1 << bit % 8
        with pytest.raises(Corrupt):
            Ciphertexts.parse(bytes(changed), KEY, Kind.TEMPLATES)


@given(st.integers(0, len(GOOD) - 1))
def test_any_truncation_is_refused(length):
    with pytest.raises(Corrupt):
        Ciphertexts.parse(GOOD[:length], KEY, Kind.TEMPLATES)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GOOD + b"\0", "wrong length"),
        (random_block(2).to_bytes(), "wrong length"),
        (GOOD[:-8] + MODULUS.to_bytes(8, "little"), "out of range"),
        (GOOD[:32] + bytes(65536), "zero polynomial"),
        (GOOD[:-32768] + bytes(32768), "zero polynomial"),
        (GOOD[:4] + b"\2" + GOOD[5:], "does not read"),
    ],
    ids=["overlong", "two for one", "range", "all zero", "transparent", "newer"],
)
def test_a_malformed_ciphertext_is_refused_for_its_cause(data, cause):
    with pytest.raises(Corrupt, match=cause):
        Ciphertexts.parse(data, KEY, Kind.TEMPLATES, count=1)


def test_words_cross_to_seal_and_back_unchanged():
    words = random_block(1).words[0]
    ciphertext = seal_reference.from_words(words)
    assert [ciphertext.dyn_array()[index] for index in (0, 1, 8191)] == words.ravel()[[0, 1, 8191]].tolist()
    assert np.array_equal(seal.to_words(ciphertext), words)
