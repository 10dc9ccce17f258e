"""NewHope1024-CCA-KEM and X25519 together, then AES-256-GCM. It holds while either of the two does.

The body is the KEM's ciphertext, an ephemeral X25519 key, and the image with its tag. A key, public or secret,
is the KEM's followed by X25519's.
"""

import os
from collections.abc import Callable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veilface import _newhope
from veilface.sealing.envelope import ENCAPSULATION_BYTES, CannotOpen, Envelope, Header, Image
from veilface.sealing.schemes import Scheme

_CURVE_BYTES = 32
PUBLIC_KEY_BYTES = _newhope.KEM_PUBLIC_KEY_BYTES + _CURVE_BYTES
_NONCE = bytes(12)  # Each data key seals one image.


def generate() -> tuple[bytes, bytes]:
    """A public key, and its secret key."""
    public, secret = _newhope.kem_generate(os.urandom(64))
    curve = _new_curve_key()
    return public + curve.public_key().public_bytes_raw(), secret + curve.private_bytes_raw()


def seal(key_id: str, public_key: bytes, image: Image, context: bytes) -> bytes:
    header = Header.of(Scheme.HYBRID, key_id, image)
    encapsulation, data_key = encapsulate(public_key)
    sealed = AESGCM(data_key).encrypt(_NONCE, image.data, header.bound_to(context))
    return header.to_bytes() + encapsulation + sealed


def encapsulate(public_key: bytes) -> tuple[bytes, bytes]:
    """What to send, and the key that `decapsulate` gets from it. Raises ValueError for what is no public key."""
    lattice_part, lattice_secret = _newhope.kem_encapsulate(os.urandom(32), public_key[:-_CURVE_BYTES])
    ephemeral, recipient = _new_curve_key(), public_key[-_CURVE_BYTES:]
    encapsulation = lattice_part + ephemeral.public_key().public_bytes_raw()
    curve_secret = ephemeral.exchange(X25519PublicKey.from_public_bytes(recipient))
    return encapsulation, _combine(lattice_secret, curve_secret, encapsulation, recipient)


def decapsulate(secret_key: bytes, encapsulation: bytes) -> bytes:
    """The data key of one envelope. This is all that needs the secret key, so only this runs in keyvault."""
    if len(encapsulation) != ENCAPSULATION_BYTES:
        raise CannotOpen
    lattice_secret = _newhope.kem_decapsulate(secret_key[:-_CURVE_BYTES], encapsulation[:-_CURVE_BYTES])
    curve = X25519PrivateKey.from_private_bytes(secret_key[-_CURVE_BYTES:])
    try:
        curve_secret = curve.exchange(X25519PublicKey.from_public_bytes(encapsulation[-_CURVE_BYTES:]))
    except ValueError:  # A point of low order, which anyone can tell from the envelope alone.
        raise CannotOpen from None
    return _combine(lattice_secret, curve_secret, encapsulation, curve.public_key().public_bytes_raw())


def unseal(envelope: Envelope, context: bytes, data_key_of: Callable[[bytes], bytes]) -> Image:
    """`data_key_of` is `decapsulate`, wherever the secret key is."""
    data_key = data_key_of(bytes(envelope.body[:ENCAPSULATION_BYTES]))
    try:
        data = AESGCM(data_key).decrypt(_NONCE, envelope.body[ENCAPSULATION_BYTES:], envelope.header.bound_to(context))
    except InvalidTag:
        raise CannotOpen from None
    return Image(envelope.header.layout, data)


def _new_curve_key() -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(os.urandom(_CURVE_BYTES))


def _combine(lattice_secret: bytes, curve_secret: bytes, encapsulation: bytes, recipient: bytes) -> bytes:
    transcript = b"veilface hybrid 1" + encapsulation + recipient
    return HKDF(SHA256(), 32, salt=None, info=transcript).derive(lattice_secret + curve_secret)
