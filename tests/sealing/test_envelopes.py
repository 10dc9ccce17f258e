import math
import struct
import tracemalloc

import numpy as np
import pytest

from tests.support.sealing import KEY_ID, KeyPair
from veilface.errors import Problem
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES, MAX_LATTICE_BYTES, CannotOpen, Envelope, Header, Image, Layout
from veilface.sealing.keys import streams
from veilface.sealing.schemes import RINGS, Q, Scheme

SMALL = Image.from_pixels(np.arange(18, dtype="u1").reshape(2, 3, 3))
CONTEXT = b"photo of one person"


@pytest.fixture(scope="module", params=list(Scheme), ids=lambda scheme: scheme.label)
def keys(request):
    return KeyPair(request.param)


def refusal(keys, data, context=CONTEXT):
    with pytest.raises(CannotOpen) as caught:
        keys.open(bytes(data), context)
    return str(caught.value)


def test_2500_random_images_for_each_scheme_come_back_exactly(keys, rng):
    sizes = [(1, 1), (1, 1), (190, 190), (1, 97), (255, 1), *rng.integers(1, 64, size=(2495, 2))]
    for index, size in enumerate(sizes):
        pixels, context = rng.integers(256, size=(*size, 3)[: 2 + index % 2], dtype="u1"), rng.bytes(index % 50)
        assert np.array_equal(keys.open(keys.seal(Image.from_pixels(pixels), context), context).pixels(), pixels)


def test_every_length_around_a_polynomials_end(keys, rng):
    for length in range(1, 530):
        image = Image.from_file(rng.bytes(length))
        assert keys.open(keys.seal(image, b""), b"") == image


def test_sealing_twice_gives_unrelated_bytes(keys):
    first, second = (np.frombuffer(keys.seal(SMALL, CONTEXT), "u1")[32:] for _ in range(2))
    assert (first == second).mean() < 0.02


def test_every_fault_gives_one_error(keys):
    good = keys.seal(SMALL, CONTEXT)
    messages = {refusal(KeyPair(scheme), good) for scheme in Scheme}
    messages |= {refusal(keys, good, context) for context in (b"", CONTEXT + b"\0", b"photo of another one")}
    messages |= {refusal(keys, good[:length]) for length in range(len(good))} | {refusal(keys, good + b"\0")}
    # Each bit of the header and of the end, and one of each byte between, to keep the test short.
    for bit in {*range(256), *range(0, 8 * len(good), 7), *range(8 * len(good) - 512, 8 * len(good))}:
        changed = bytearray(good)
        changed[bit // 8] ^= 1 << bit % 8
        messages.add(refusal(keys, changed))
    assert messages == {str(CannotOpen())}


def test_a_header_cannot_be_given_another_shape_of_the_same_length(keys):
    good = keys.seal(SMALL, CONTEXT)
    for layout in (Layout(2, 3, 3), Layout(18), Layout(6, 3, 1)):
        refusal(keys, Header(keys.scheme, KEY_ID, layout).to_bytes() + good[32:])


@pytest.mark.parametrize("side", [30_000, 2**32 - 1])
def test_a_header_that_claims_a_huge_image_is_refused_before_allocation(keys, side):
    good = keys.seal(SMALL, CONTEXT)
    huge = good[:24] + struct.pack("<II", side, side) + good[32:]
    tracemalloc.start()
    try:
        refusal(keys, huge)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_what_cannot_be_sealed_is_refused_for_its_cause(keys):
    for image in (Image.from_file(b""), Image(Layout(2, 2, 3), b"short"), Image(Layout(1, 1, 5), bytes(5))):
        with pytest.raises(Problem, match="empty, or its bytes do not fit"):
            keys.seal(image, b"")
    with pytest.raises(Problem, match="seals at most"):
        keys.seal(Image.from_file(bytes(33 << 20)), b"")


def test_the_largest_envelope_is_within_the_limit_on_bodies():
    assert (
        max(Header(scheme, KEY_ID, Layout(MAX_LATTICE_BYTES)).body_length for scheme in RINGS) + 32 < MAX_ENVELOPE_BYTES
    )


def test_the_hybrid_scheme_adds_2288_bytes_and_refuses_a_low_order_point():
    keys = KeyPair(Scheme.HYBRID)
    good = keys.seal(SMALL, CONTEXT)
    assert len(good) == 18 + 2288
    refusal(keys, good[: 32 + 2208] + bytes(32) + good[32 + 2240 :])


def test_a_ciphertext_that_decrypts_to_the_same_message_is_still_refused():
    """The published scheme accepts these, and that is what lets a decryption service be asked for its key."""
    keys = KeyPair(Scheme.LATTICE)
    good = keys.seal(SMALL, CONTEXT)
    message = keys.backend.decrypt(keys.secret, np.frombuffer(Envelope.parse(good).body, "u1")[None])
    fresh = keys.backend.encrypt(keys.secret.public, message, streams([bytes(32)], [1]))
    assert np.array_equal(keys.backend.decrypt(keys.secret, fresh), message)
    refusal(keys, good[:32] + fresh.tobytes())


@pytest.mark.parametrize(
    ("scheme", "bits"), [(Scheme.RLWE512, 102), (Scheme.NEWHOPE1024, 201), (Scheme.NEWHOPE2048, 106)]
)
def test_the_stated_failure_rates(scheme, bits):
    """A bit's error is the sum of 2n products of two samples, and one more sample."""
    ring = RINGS[scheme]
    values, sample = np.arange(-ring.k, ring.k + 1), np.array([math.comb(2 * ring.k, i) for i in range(2 * ring.k + 1)])
    sample = sample / sample.sum()
    error = np.bincount(np.outer(values, values).ravel() + ring.k**2, np.outer(sample, sample).ravel())
    for _ in range(ring.n.bit_length()):
        error = np.convolve(error, error)
        spare = max(0, len(error) // 2 - 4500)
        error = error[spare : len(error) - spare]
    error = np.convolve(error, sample)
    assert -math.log2(2 * error[len(error) // 2 + Q // 4 :].sum()) == pytest.approx(bits, abs=1)
