"""NewHope's own known answers. The file is rebuilt from NIST's generator, so the check needs only its hash."""

import hashlib

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support.photos import public_data
from veilface._newhope import kem_decapsulate, kem_encapsulate, kem_generate

KNOWN_ANSWERS_SHA256 = "74bb5fa3bf0795dcc72cda56816b76a0abf2dca428a4fbf45a213fb14d577d16"


class Drbg:
    """NIST's AES-256 CTR_DRBG, with no derivation function."""

    def __init__(self, seed):
        self.state = bytes(48)
        self.state = bytes(a ^ b for a, b in zip(self.stream(48), seed, strict=True))

    def stream(self, length):
        counter = (int.from_bytes(self.state[32:]) + 1).to_bytes(16)
        return Cipher(algorithms.AES(self.state[:32]), modes.CTR(counter)).encryptor().update(bytes(length))

    def draw(self, length):
        stream = self.stream(length + 48)
        self.state = stream[length:]
        return stream[:length]


@pytest.fixture(scope="module")
def rebuilt():
    seeds, text = Drbg(bytes(range(48))), "# NewHope1024-CCAKEM\n\n"
    for count in range(100):
        random = Drbg(seed := seeds.draw(48))
        public, secret = kem_generate(random.draw(32) + random.draw(32))
        ciphertext, shared = kem_encapsulate(random.draw(32), public)
        assert kem_decapsulate(secret, ciphertext) == shared
        fields = {"seed": seed, "pk": public, "sk": secret, "ct": ciphertext, "ss": shared}
        text += f"count = {count}\n" + "".join(f"{k} = {v.hex().upper()}\n" for k, v in fields.items()) + "\n"
    return text


def test_all_100_vectors_by_their_hash(rebuilt):
    assert hashlib.sha256(rebuilt.encode()).hexdigest() == KNOWN_ANSWERS_SHA256


def test_all_100_vectors_against_the_published_file(rebuilt):
    folder = public_data("kat") or pytest.skip("VEILFACE_TEST_DATA does not name a folder with kat/ in it")
    assert rebuilt.splitlines() == (folder / "newhope1024-cca-kem-v1.1.rsp").read_text().splitlines()


def test_a_changed_ciphertext_gives_the_specified_unrelated_secret(rng):
    public, secret = kem_generate(rng.bytes(64))
    ciphertext, _ = kem_encapsulate(rng.bytes(32), public)
    for index in [*range(0, len(ciphertext), 13), len(ciphertext) - 1]:
        changed = bytearray(ciphertext)
        changed[index] ^= 1 << index % 8
        expected = hashlib.shake_256(secret[-32:] + hashlib.shake_256(changed).digest(32)).digest(32)
        assert kem_decapsulate(secret, bytes(changed)) == expected


def test_wrong_lengths_are_refused():
    for call in (lambda: kem_generate(b""), lambda: kem_encapsulate(bytes(32), b""), lambda: kem_decapsulate(b"", b"")):
        with pytest.raises(ValueError, match="wrong size"):
            call()
