import re

import pytest

from tests.support.photos import public_data


def ascon_answers():
    """Key, nonce, plaintext, associated data and ciphertext."""
    path = public_data("kat/ascon-aead128.txt") or pytest.skip("VEILFACE_TEST_DATA has no kat/")
    vectors = re.findall(r"Key = (\w*)\s+Nonce = (\w*)\s+PT = (\w*)\s+AD = (\w*)\s+CT = (\w*)", path.read_text())
    assert len(vectors) == 1089
    return [[*map(bytes.fromhex, vector)] for vector in vectors]
