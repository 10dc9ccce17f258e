import random

import pytest
from gmpy2 import mpz

from hardware import cores, integer_scheme, multiplier
from hardware.integer_scheme import SETS
from hardware.multiplier import Multiplier, Shape
from hardware.streams import Refused
from veilface.errors import Explained


@pytest.fixture(params=["summed", "unsummed"])
def core(request):
    return Multiplier(cores.MULTIPLIER if request.param == "summed" else cores.UNSUMMED)


@pytest.fixture
def seeded():
    return random.Random(1)


def ones(bits):
    return (mpz(1) << bits) - 1


def test_products_agree_with_gmp_across_the_edges_of_blocks(core, seeded):
    for x_digits in (1, 63, 64, 65, 128, 300):
        for b_digits in (1, 63, 64, 65, 200):
            x, b = core.digit * x_digits, core.digit * b_digits
            for pair in ((ones(x), ones(b)), (mpz(seeded.getrandbits(x)), mpz(seeded.getrandbits(b))), (ones(x), 0)):
                assert core.run(shape := Shape(x_digits, b_digits), [pair[0]], [pair[1]]) == pair[0] * pair[1]
                assert core.cycles == multiplier.cycles(core.core, shape)


@pytest.mark.parametrize(("terms", "b_digits"), [(1024, 64), (1025, 64), (700, 128)])
def test_all_ones_at_and_past_the_most_that_a_group_can_sum(terms, b_digits):
    core, shape, x, b = Multiplier(), Shape(128, b_digits, terms), ones(24 * 128), ones(24 * b_digits)
    assert core.run(shape, [x] * terms, [b] * terms, doubled=True) == 2 * terms * x * b
    assert core.cycles == multiplier.cycles(core.core, shape)


def test_barrett_agrees_with_gmp_at_extreme_moduli_and_remainders(core, seeded):
    for digits in (2, 63, 64, 65, 130):
        bits = core.digit * digits
        least = mpz(1) << bits - core.digit
        for modulus in (least, least + 1, ones(bits), seeded.getrandbits(bits) | least):
            other = mpz(seeded.getrandbits(bits))
            for x, b in ((ones(bits), ones(bits)), (other, other), (modulus, other), (modulus - 1, 1), (0, other)):
                assert core.multiply(x, b, modulus) == x * b % modulus


def test_random_sums_with_signed_noise_agree_with_gmp_and_take_the_computed_cycles(core, seeded):
    for _ in range(25):
        x, b, terms = seeded.randint(2, 200), seeded.randint(1, 140), seeded.randint(1, 6)
        shape = Shape(x, b, terms, seeded.randint(1, x), seeded.randint(2, x + b))
        xs, bs = ([mpz(seeded.getrandbits(core.digit * length)) for _ in range(terms)] for length in (x, b))
        noise = seeded.getrandbits(core.digit * shape.noise) - (1 << core.digit * shape.noise - 1)
        modulus = seeded.getrandbits(core.digit * shape.modulus) | 1 << core.digit * (shape.modulus - 1)
        expected = (noise + 2 * sum(x * b for x, b in zip(xs, bs, strict=True))) % modulus
        assert core.run(shape, xs, bs, modulus, noise, doubled=True) == expected
        assert core.cycles == multiplier.cycles(core.core, shape)


def test_cycles_and_addresses_do_not_depend_on_the_numbers(seeded):
    def observed(fill, modulus):
        core = Multiplier(seed=1)
        core.run(Shape(100, 70, 3, 2, 100), [fill(2400)] * 3, [fill(1680)] * 3, modulus, fill(40))
        return core.cycles, core.trace

    fills, moduli = (ones, lambda _: 0, seeded.getrandbits), (ones(2400), 1 << 2376, seeded.getrandbits(2400))
    assert len({observed(fill, modulus) for fill in fills for modulus in moduli}) == 1


def test_a_negative_sum_and_impossible_lengths_are_flagged():
    core = Multiplier()
    for shape, noise in (
        (Shape(2, 2, noise=1), -2),
        (Shape(2, 2, noise=5), 0),
        (Shape(2, 2, modulus=1), 0),
        (Shape(2, 2, modulus=5), 0),
        (Shape(2, 2, terms=0), 0),
        (Shape(0, 2), 0),
        (Shape(2, 0), 0),
        (Shape(2, 2**15 + 1, terms=2), 0),
    ):
        with pytest.raises(Refused):
            core.run(shape, [0] * shape.terms, [0] * shape.terms, noise=noise)
    assert core.multiply(6, 7) == 42


def test_a_reset_at_any_moment_leaves_it_fit_for_the_next_job(seeded):
    x, b, modulus = (mpz(seeded.getrandbits(2000)) for _ in range(3))
    for patience in seeded.sample(range(1, 7000), 25):
        core = Multiplier()
        core.patience = patience
        with pytest.raises(Explained, match="hung"):
            core.multiply(x, b, modulus)
        core.reset()
        core.patience = None
        assert core.multiply(x, b, modulus) == x * b % modulus


def test_the_reference_computes_exclusive_or_and_and(seeded):
    sizes = SETS["Toy"].for_one_product()
    secret, key = integer_scheme.generate(sizes, seeded.getrandbits)
    for first, second in ((0, 0), (0, 1), (1, 0), (1, 1)):
        pair = [
            integer_scheme.encrypt(key, bit, integer_scheme.draw(sizes, seeded.getrandbits)) for bit in (first, second)
        ]
        results = [*pair, integer_scheme.add(key, *pair), integer_scheme.multiply(key, *pair)]
        assert [integer_scheme.decrypt(secret, each) for each in results] == [
            first,
            second,
            first ^ second,
            first & second,
        ]


@pytest.mark.slow("Small")
@pytest.mark.parametrize("name", ["Toy", "Small"])
@pytest.mark.parametrize("coins", ["published", "shorter"])
def test_the_cores_encryptions_decrypt_also_after_arithmetic(name, coins, seeded):
    sizes, core = SETS[name] if coins == "published" else SETS[name].for_one_product(), Multiplier()
    secret, key = integer_scheme.generate(sizes, seeded.getrandbits)
    drawn = [integer_scheme.draw(sizes, seeded.getrandbits) for _ in range(2)]
    zero, one = (core.encrypt(key, bit, drawn[bit]) for bit in (0, 1))
    assert [zero, one] == [integer_scheme.encrypt(key, bit, drawn[bit]) for bit in (0, 1)]
    assert core.cycles == multiplier.cycles(core.core, multiplier.encryption_shape(core.core, sizes))
    sums = [zero, one, integer_scheme.add(key, zero, one), integer_scheme.add(key, one, one)]
    assert [integer_scheme.decrypt(secret, each) for each in sums] == [0, 1, 1, 0]
    if coins == "shorter":
        products = [integer_scheme.multiply(key, one, other) for other in (zero, one)]
        assert [integer_scheme.decrypt(secret, each) for each in products] == [0, 1]
    else:  # No product of these could decrypt, on any implementation.
        assert abs(integer_scheme.noise_of(secret, zero) * integer_scheme.noise_of(secret, one)) > secret
