"""A linked engine's own key pair. Veilface seals each photo that the vendor collects to its public half."""

import base64
import hashlib
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from veilface.sealing import contexts, hybrid
from veilface.sealing.envelope import CannotOpen, Envelope, Image
from veilface.sealing.hybrid import PUBLIC_KEY_BYTES
from veilface.sealing.schemes import Scheme


@dataclass(frozen=True)
class VendorKey:
    # In base64, as the API takes it.
    public: str
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        public, secret = hybrid.generate()
        return cls(base64.b64encode(public).decode(), secret)

    def open(self, sealed: bytes, engine_id: str, person_id: str, photo_id: str) -> bytes:
        """The photo, as JPEG."""
        envelope = Envelope.parse(sealed)
        if envelope.header.scheme is not Scheme.HYBRID:
            raise CannotOpen
        context = contexts.collected_photo(engine_id, person_id, photo_id)
        return hybrid.unseal(envelope, context, partial(hybrid.decapsulate, self.secret)).data


def seal(public_key: bytes, photo: bytes, context: bytes) -> bytes:
    """Raises ValueError for what is no public key."""
    if len(public_key) != PUBLIC_KEY_BYTES:
        raise ValueError(f"a public key is {PUBLIC_KEY_BYTES} bytes")
    return hybrid.seal(hashlib.sha256(public_key).hexdigest()[:32], public_key, Image.from_file(photo), context)
