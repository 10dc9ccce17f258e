import numpy as np
import pytest

from veilface import _matching
from veilface._matching import Stack, multiply_accumulate
from veilface.he import seal
from veilface.he.ciphertexts import Kind
from veilface.he.packing import Shape
from veilface.he.parameters import DEGREE, MODULUS
from veilface_tools.synthetic import unit_vectors


def ours(block, probe):
    out = np.empty((1, 1, 3, DEGREE), np.uint64)
    multiply_accumulate([Stack(block)], [Stack(probe)], out)
    return out[0, 0]


def seals(block, probe):
    products = []
    for left, right in zip(block, probe, strict=False):
        products.append(seal.from_words(left, Kind.TEMPLATES))
        seal.evaluator.multiply_inplace(products[-1], seal.from_words(right, Kind.TEMPLATES))
    total = seal.new_ciphertext()
    seal.evaluator.add_many(products, total)
    return seal.to_words(total)


def test_python_the_kernel_and_seal_share_one_modulus():
    (prime,) = seal.context.first_context_data().parms().coeff_modulus()
    assert prime.value() == MODULUS == _matching.MODULUS


@pytest.mark.parametrize(("depth", "rotations"), [(1, 1), (2, 2), (3, 3), (16, 128), (128, 128), (512, 512)])
def test_bit_identical_to_seal_on_random_words(rng, depth, rotations):
    block, probe = (rng.integers(MODULUS, size=(n, 2, DEGREE), dtype="u8") for n in (depth, rotations))
    assert np.array_equal(ours(block, probe), seals(block, probe))


def test_several_blocks_and_probes_in_one_pass(rng):
    blocks, probes = (
        [rng.integers(MODULUS, size=(n, 2, DEGREE), dtype="u8") for n in ns] for ns in ((1, 4, 2), (4, 8))
    )
    out = np.empty((2, 3, 3, DEGREE), np.uint64)
    multiply_accumulate([*map(Stack, blocks)], [*map(Stack, probes)], out)
    assert np.array_equal(out, [[seals(block, probe) for block in blocks] for probe in probes])


def test_bit_identical_to_seal_at_the_largest_sums(rng):
    edges = np.array([0, 1, 2**17, 2**50, MODULUS - 2, MODULUS - 1], "u8")
    block, probe = (np.tile(rng.choice(edges, size=(1, 2, DEGREE)), (2048, 1, 1)) for _ in range(2))
    assert np.array_equal(ours(block, probe), seals(block, probe))


@pytest.mark.parametrize(
    "words",
    [np.zeros((0, 2, DEGREE), "u8"), np.full((1, 2, DEGREE), MODULUS, "u8"), np.ones((1, 3, DEGREE), "u8")],
    ids=["empty", "out of range", "three polynomials"],
)
def test_a_bad_stack_is_refused(words):
    with pytest.raises((ValueError, TypeError)):
        Stack(words)


def test_too_few_rotations_are_refused():
    with pytest.raises(ValueError, match="too few rotations"):
        ours(np.ones((2, 2, DEGREE), "u8"), np.ones((1, 2, DEGREE), "u8"))


@pytest.mark.parametrize(("dimension", "depth"), [(2, 64), (100, 4), (128, 1), (128, 128), (512, 32), (2048, 2)])
def test_encrypted_distances_are_good_to_seven_bits_at_worst_and_ten_typically(keys, rng, dimension, depth):
    shape = Shape(dimension, depth)
    templates = unit_vectors(rng, shape.places, dimension)
    rotations = keys.matcher.rotations(keys.encryptor.vector(templates[1]), shape)
    scores = keys.matcher.score(Stack(keys.encryptor.block(templates, shape).words), shape, rotations)
    errors = 2 * np.abs(keys.decryptor.decrypt(scores).view(float)[0] - np.resize(templates @ templates[1], 4096))
    assert errors.max() < 2**-7
    assert np.median(errors) < 2**-10
