"""Every back end that this processor has, against SEAL."""

import numpy as np
import pytest

from tests.support import seal_reference
from veilface import _matching
from veilface._matching import Keys, Stack, add_slots, multiply_accumulate
from veilface.errors import Explained
from veilface.he import arithmetic, seal
from veilface.he.ciphertexts import Kind
from veilface.he.encryptor import Encryptor
from veilface.he.packing import Shape
from veilface.he.parameters import DEGREE, MODULUS, SCALE, SLOTS
from veilface_auth.gallery.matchers.matcher import stacked
from veilface_auth.gallery.repack import MASK_BOUND
from veilface_decryption import SecretKey
from veilface_keyvault.decryptor import generate_keys
from veilface_tools.synthetic import unit_vectors

BACKENDS = _matching.BACKENDS
EDGES = np.array([0, 1, 2**17, MODULUS // 2, MODULUS // 2 + 1, 2**50, MODULUS - 2, MODULUS - 1], "u8")


@pytest.fixture(scope="module")
def reference():
    return seal_reference.Reference(generate_keys())


@pytest.fixture(scope="module")
def our_keys(reference):
    words = seal.evaluation_words(reference.keys.relinearisation, reference.keys.rotation)
    return {backend: Keys(backend, words) for backend in BACKENDS}


@pytest.fixture(params=["random", "extreme"])
def draw(request, rng):
    if request.param == "random":
        return lambda *shape: rng.integers(MODULUS, size=(*shape, DEGREE), dtype="u8")
    return lambda *shape: rng.choice(EDGES, size=(*shape, DEGREE))


def sums(blocks, probes):
    out = np.empty((len(probes), len(blocks), 3, DEGREE), np.uint64)
    multiply_accumulate(blocks, probes, out)
    return out


def assert_sums_agree(blocks, probes):
    expected = [[seal_reference.sum_of_products(block, probe) for block in blocks] for probe in probes]
    for backend in BACKENDS:
        found = sums([Stack(backend, block) for block in blocks], [Stack(backend, probe) for probe in probes])
        assert np.array_equal(found, expected), backend


def test_python_the_kernel_and_seal_share_their_moduli():
    primes = tuple(prime.value() for prime in seal.context.key_context_data().parms().coeff_modulus())
    assert primes == _matching.MODULI
    assert primes[0] == MODULUS


@pytest.mark.parametrize(("depths", "rotations"), [([1], [1]), ([3], [3]), ([1, 4, 2], [4, 8]), ([16, 128], [128])])
def test_sums_are_bit_identical(draw, depths, rotations):
    assert_sums_agree([draw(n, 2) for n in depths], [draw(n, 2) for n in rotations])


def test_the_largest_sums_are_bit_identical(rng):
    block, probe = (np.tile(rng.choice(EDGES, size=(1, 2, DEGREE)), (512, 1, 1)) for _ in range(2))
    assert_sums_agree([block], [probe])


@pytest.mark.parametrize(("step", "depth"), [(16, 1), (1, 16), (16, 32), (512, 4)])
def test_rotations_are_bit_identical_on_any_number_of_threads(reference, our_keys, rng, draw, step, depth):
    probe, block = draw(2), rng.integers(MODULUS, size=(depth, 2, DEGREE), dtype="u8")
    # A stack cannot be read, but a random block's sum changes with any word of it.
    expected = seal_reference.sum_of_products(block, reference.rotations(probe, step, depth))
    for backend, keys in our_keys.items():
        found = sums(
            [Stack(backend, block)], [keys.rotations(probe, step, depth, threads) for threads in (1, 2, 3, 64)]
        )
        assert (found == expected).all(), backend


def test_relinearising_is_bit_identical(reference, our_keys, draw):
    words = draw(2, 3)
    expected = [reference.folded(row, 0) for row in words]
    for backend, keys in our_keys.items():
        keys.relinearise(words, 0, out := np.empty((2, 2, DEGREE), np.uint64))
        assert np.array_equal(out, expected), backend


@pytest.mark.parametrize("shape", [Shape(128, 64), Shape(128), Shape(2048)], ids=str)
def test_folding_agrees_with_seals_rotations_and_leaves_no_partial_sum_to_decrypt(reference, our_keys, rng, shape):
    encryptor, templates = Encryptor("0" * 32, reference.keys.public), unit_vectors(rng, shape.places, shape.dimension)
    probe = reference.rotations(encryptor.vector(templates[0]).words[0], shape.repeat, shape.depth)
    words = seal_reference.sum_of_products(encryptor.block(templates, shape).words, probe)
    expected = reference.decrypted(reference.folded(words, shape.folds), Kind.SCORES)
    for backend, keys in our_keys.items():
        keys.relinearise(words[None], shape.folds, sent := np.empty((1, 2, DEGREE), np.uint64))
        key, out = SecretKey(backend, seal.secret_words(reference.keys.secret)), np.empty((1, DEGREE))
        key.decrypt(sent, shape.folds, Kind.SCORES.scale, out)
        assert np.abs(out.view(complex) - expected).max() < 2**-20, backend
        assert len(np.unique(sent[0, 0])) == DEGREE >> shape.folds
        key.decrypt(sent, 0, Kind.SCORES.scale, out)
        assert np.abs(out).max() > 100  # Uniform noise, where a partial sum is at most 1.


@pytest.mark.parametrize(("polynomials", "kind"), [(2, Kind.TEMPLATES), (2, Kind.SCORES), (3, Kind.SCORES)])
def test_decryption_agrees_to_within_a_doubles_rounding(reference, draw, polynomials, kind):
    words = draw(3, polynomials)
    expected = np.array([reference.decrypted(row, kind) for row in words])
    for backend in BACKENDS:
        key = SecretKey(backend, seal.secret_words(reference.keys.secret))
        key.decrypt(words, 0, kind.scale, out := np.empty((3, DEGREE)))
        assert np.abs(out.view(complex) - expected).max() < 2**-48 * np.abs(expected).max(), backend


@pytest.mark.parametrize("backend", BACKENDS)
def test_encoding_is_bit_identical_for_a_template_and_within_rounding_for_a_mask(reference, rng, draw, backend):
    words, slots = draw(2), rng.uniform(-1, 1, (1, DEGREE))
    add_slots(backend, slots, SCALE, ours := words[None].copy())
    assert np.array_equal(ours[0], seal_reference.with_slots(words, slots.view(complex)[0]))
    add_slots(backend, slots * MASK_BOUND, SCALE, ours := words[None].copy())
    back = seal_reference.with_slots(ours[0], -MASK_BOUND * slots.view(complex)[0])
    difference = np.array([(back[0] + MODULUS - words[0]) % MODULUS, np.ones(DEGREE, "u8")])
    nothing = np.array([np.zeros(DEGREE, "u8"), np.ones(DEGREE, "u8")])
    error = reference.decrypted(difference, Kind.TEMPLATES) - reference.decrypted(nothing, Kind.TEMPLATES)
    assert np.abs(error).max() < 2**-16


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1.01 * MASK_BOUND, -1.01 * MASK_BOUND, 1e300, -1e30])
def test_slots_that_would_wrap_are_refused(backend, value):
    with pytest.raises(ValueError, match="too large"):
        add_slots(backend, np.full((1, SLOTS), value + 0j).view(float), SCALE, np.ones((1, 2, DEGREE), "u8"))


def ones(*shape, word=1):
    return np.full((*shape, DEGREE), word, "u8")


@pytest.mark.parametrize(
    ("misuse", "fault"),
    [
        (lambda keys: Stack("portable", ones(0, 2)), "1 to 512"),
        (lambda keys: Stack("portable", ones(513, 2)), "1 to 512"),
        (lambda keys: Stack("portable", ones(1, 2, word=MODULUS)), "below the modulus"),
        (lambda keys: Stack("portable", ones(1, 2, word=2**64 - 1)), "below the modulus"),
        (lambda keys: Stack("neon", ones(1, 2)), "no such back end"),
        (lambda keys: sums([Stack("portable", ones(2, 2))], [Stack("portable", ones(1, 2))]), "too few rotations"),
        (lambda keys: Keys("portable", ones(11, 2, 2)), "wrong size"),
        (lambda keys: Keys("portable", ones(12, 2, 2, word=MODULUS)), "below the modulus"),
        (lambda keys: keys.rotations(ones(2), 3, 2, 1), "no key"),
        (lambda keys: keys.rotations(ones(2), 16, 3, 1), "no key"),
        (lambda keys: keys.rotations(ones(2), 16, 256, 1), "no key"),
        (lambda keys: keys.rotations(ones(2, word=MODULUS), 16, 2, 1), "below the modulus"),
        (lambda keys: keys.relinearise(ones(1, 3), 12, ones(1, 2)), "too many folds"),
        (lambda keys: keys.relinearise(ones(2, 3), 0, ones(1, 2)), "wrong size"),
        (lambda keys: SecretKey("portable", ones()).decrypt(ones(1, 1), 0, 1, np.empty((1, DEGREE))), "two or three"),
        (lambda keys: SecretKey("portable", ones()).decrypt(ones(2, 2), 0, 1, np.empty((1, DEGREE))), "wrong size"),
    ],
)
def test_what_would_give_garbage_is_refused(our_keys, misuse, fault):
    with pytest.raises(ValueError, match=fault):
        misuse(our_keys["portable"])


@pytest.mark.skipif(len(BACKENDS) < 2, reason="this processor has only the portable back end")
def test_two_back_ends_do_not_mix():
    with pytest.raises(ValueError, match="differ"):
        sums([Stack(BACKENDS[0], ones(1, 2))], [Stack(BACKENDS[1], ones(1, 2))])


def test_the_fastest_back_end_is_used_unless_the_operator_names_one(monkeypatch):
    def chosen(setting):
        monkeypatch.setenv("VEILFACE_MATCHING_BACKEND", setting)
        return arithmetic.backend.__wrapped__()

    monkeypatch.setattr(_matching, "BACKENDS", ["portable", "avx2"])
    assert [chosen(setting) for setting in ("", "auto", "portable")] == ["avx2", "avx2", "portable"]
    for setting in ("avx512", "sse"):
        with pytest.raises(Explained, match=r"VEILFACE_MATCHING_BACKEND must be one of auto, portable, avx2\."):
            chosen(setting)


def test_no_blank_is_used_twice(keys, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    for _ in range(3):
        keys.encryptor.make_spare()
    probes = [keys.encryptor.vector(vector) for _ in range(5)]
    assert len({probe.words[0, 1].tobytes() for probe in probes}) == 5
    assert all(np.abs(keys.decryptor.decrypt(probe)[0, ::16] - vector).max() < 2**-9 for probe in probes)


@pytest.mark.parametrize(("dimension", "depth"), [(2, 64), (100, 4), (128, 1), (128, 128), (512, 32), (2048, 2)])
def test_encrypted_distances_are_good_to_seven_bits_at_worst_and_ten_typically(keys, rng, dimension, depth):
    shape = Shape(dimension, depth)
    templates = unit_vectors(rng, shape.places, dimension)
    block = stacked(keys.encryptor.block(templates, shape))
    scores = keys.matcher.score(block, shape, keys.encryptor.vector(templates[1]))
    errors = 2 * np.abs(keys.decryptor.decrypt(scores).view(float)[0] - np.resize(templates @ templates[1], 4096))
    assert errors.max() < 2**-7
    assert np.median(errors) < 2**-10
