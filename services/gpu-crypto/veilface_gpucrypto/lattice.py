"""The whole image under ring-LWE, with the Fujisaki-Okamoto transform. A batch is one call to the back end.

As published, the scheme lets bits be flipped unnoticed, and a decryption service leaks its key. So the message
starts with 32 random bytes, and all noise comes from a hash of the public key, the header, the context and the
message. Opening encrypts again, and releases nothing unless every byte agrees.
"""

import hmac
import itertools
import os
from collections.abc import Callable, Sequence

import numpy as np

from veilface.sealing.envelope import COIN_BYTES, CannotOpen, Envelope, Header, Image
from veilface.sealing.keys import PublicKey, SecretKey, Streams, streams
from veilface.sealing.schemes import RINGS, Ring, Scheme
from veilface_gpucrypto.backends import Backend, Rows

_SCHEMES = {ring: scheme for scheme, ring in RINGS.items()}


def seal(
    backend: Backend,
    key_id: str,
    key: PublicKey,
    items: Sequence[tuple[Image, bytes]],
    random: Callable[[int], bytes] = os.urandom,
) -> list[bytes]:
    """An envelope for each image and its context."""
    scheme: Scheme = _SCHEMES[key.ring]
    headers = [Header.of(scheme, key_id, image) for image, _ in items]
    spans = _spans(key.ring, headers)
    messages = np.zeros((spans[-1].stop, key.ring.message_bytes), np.uint8)
    for (image, _), span in zip(items, spans, strict=True):
        flat = messages[span].reshape(-1)
        flat[:COIN_BYTES] = np.frombuffer(random(COIN_BYTES), np.uint8)
        flat[COIN_BYTES : COIN_BYTES + len(image.data)] = np.frombuffer(image.data, np.uint8)
    noise = _noise(key, headers, [context for _, context in items], messages, spans)
    try:
        ciphertexts = backend.encrypt(key, messages, noise)
    finally:
        messages.fill(0)
        noise.fill(0)
    return [b"".join([header.to_bytes(), ciphertexts[span].data]) for header, span in zip(headers, spans, strict=True)]


def open_all(backend: Backend, key: SecretKey, items: Sequence[tuple[Envelope, bytes]]) -> list[Image]:
    """Every image, or else none."""
    ring, headers = key.public.ring, [envelope.header for envelope, _ in items]
    if any(RINGS.get(header.scheme) != ring for header in headers):
        raise CannotOpen
    spans = _spans(ring, headers)
    ciphertexts = backend.gather([np.frombuffer(e.body, np.uint8).reshape(-1, ring.ciphertext_bytes) for e, _ in items])
    messages = backend.decrypt(key, ciphertexts)
    for header, span in zip(headers, spans, strict=True):
        messages[span].reshape(-1)[COIN_BYTES + header.layout.length :] = 0  # Padding that was not zero now differs.
    noise = _noise(key.public, headers, [context for _, context in items], messages, spans)
    try:
        if np.bitwise_or.reduce(backend.compare(key.public, messages, noise, ciphertexts)):
            raise CannotOpen
        return [
            Image(header.layout, messages[span].reshape(-1)[COIN_BYTES : COIN_BYTES + header.layout.length].tobytes())
            for header, span in zip(headers, spans, strict=True)
        ]
    finally:
        messages.fill(0)
        noise.fill(0)


def _spans(ring: Ring, headers: Sequence[Header]) -> list[slice]:
    ends = itertools.accumulate((ring.polynomials(COIN_BYTES + header.layout.length) for header in headers), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]


def _noise(
    key: PublicKey, headers: Sequence[Header], contexts: Sequence[bytes], messages: Rows, spans: Sequence[slice]
) -> Streams:
    seeds = []
    for header, context, span in zip(headers, contexts, spans, strict=True):
        digest = hmac.new(key.digest, header.bound_to(context), "sha256")
        digest.update(messages[span].data)
        seeds.append(digest.digest())
    return streams(seeds, [span.stop - span.start for span in spans])
