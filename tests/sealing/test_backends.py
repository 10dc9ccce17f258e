"""One suite for every back end. test_cuda.py runs the CUDA cases again on a shim."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.lattice_model import Model
from veilface.sealing.envelope import CannotOpen, Envelope, Image
from veilface.sealing.keys import SecretKey, streams
from veilface.sealing.schemes import RINGS, Scheme
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends.cpu import CpuBackend
from veilface_tools.bench.crypto import SETS

PORTABLE = CpuBackend("portable", 1)
KEY_ID = "ab" * 16
every_set = pytest.mark.parametrize("ring", SETS.values(), ids=SETS)


def rows(rng, count, width):
    return rng.integers(256, size=(count, width), dtype="u1")


@every_set
def test_every_byte_agrees_with_schoolbook_multiplication(backend, ring, rng):
    seed, noise_key = rng.bytes(32), rng.bytes(32)
    key, model, messages = SecretKey(ring, seed), Model(ring, seed), rows(rng, 3, ring.message_bytes)
    assert key.public.encoded == model.public
    ciphertexts = backend.encrypt(key.public, messages, streams([noise_key], [3]))
    assert np.array_equal(ciphertexts, [model.encrypt(message, noise_key, i) for i, message in enumerate(messages)])
    assert np.array_equal(backend.decrypt(key, ciphertexts), messages)
    junk = rows(rng, 3, ring.ciphertext_bytes)
    junk[0] = 0xFF
    assert np.array_equal(backend.decrypt(key, junk), [model.decrypt(row) for row in junk])


@every_set
def test_a_batch_is_the_portable_paths_bytes_and_each_change_is_found(backend, ring, rng):
    key, counts = SecretKey(ring, rng.bytes(32)), [1, 17, 2]
    messages, noise = rows(rng, 20, ring.message_bytes), streams([rng.bytes(32) for _ in counts], counts)
    ciphertexts = backend.encrypt(key.public, messages, noise)
    assert np.array_equal(ciphertexts, PORTABLE.encrypt(key.public, messages, noise))
    for row, column in ((0, 0), (7, 1000), (19, -1)):
        ciphertexts[row, column] ^= 0x80
    messages[8, -1] ^= 1
    assert np.flatnonzero(backend.compare(key.public, messages, noise, ciphertexts)).tolist() == [0, 7, 8, 19]


@pytest.mark.parametrize("scheme", RINGS, ids=lambda scheme: scheme.label)
def test_one_back_end_opens_what_another_sealed(backend, scheme, rng):
    key = SecretKey(RINGS[scheme], rng.bytes(32))
    items = [(Image.from_file(rng.bytes(size)), rng.bytes(8)) for size in (1, 500, 96)]
    sealed, expected = (lattice.seal(b, KEY_ID, key.public, items, bytes) for b in (backend, PORTABLE))
    assert sealed == expected
    envelopes = [(Envelope.parse(data), context) for data, (_, context) in zip(sealed, items, strict=True)]
    assert lattice.open_all(backend, key, envelopes) == [image for image, _ in items]
    with pytest.raises(CannotOpen):
        lattice.open_all(backend, key, [*envelopes[:2], (envelopes[2][0], b"another")])


def test_threads_share_a_back_end_and_results_outlive_later_calls(backend, rng):
    key = SecretKey(RINGS[Scheme.RLWE512], rng.bytes(32))
    jobs = [(rows(rng, count, 64), streams([rng.bytes(32)], [count])) for count in (2, 2, 5, 1, 2, 9, 2, 2)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda job: backend.encrypt(key.public, *job), jobs))
    for job, result in zip(jobs, results, strict=True):
        assert np.array_equal(result, PORTABLE.encrypt(key.public, *job))


def test_arrays_of_the_wrong_size_are_refused(backend, rng):
    key, noise = SecretKey(RINGS[Scheme.LATTICE], rng.bytes(32)), streams([bytes(32)], [2])
    for call in (
        lambda: backend.encrypt(key.public, rows(rng, 1, 128), noise),
        lambda: backend.encrypt(key.public, rows(rng, 2, 64), noise),
        lambda: backend.decrypt(key, rows(rng, 2, 3583)),
        lambda: backend.compare(key.public, rows(rng, 2, 128), noise, rows(rng, 1, 3584)),
    ):
        with pytest.raises(ValueError, match="wrong size"):
            call()
