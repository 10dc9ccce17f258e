"""Homomorphic encryption of bits over the integers (van Dijk, Gentry, Halevi and Vaikuntanathan, 2010), on GMP.

It is the multiplier's reference. No set here is secure today, and nothing in Veilface is protected by it.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gmpy2 import mpz

# Gives a number of that many random bits.
Random = Callable[[int], int]


@dataclass(frozen=True)
class Sizes:
    """In bits, except for `terms`. The papers call them rho, eta, gamma, tau and alpha."""

    noise: int
    secret: int
    public: int
    terms: int
    coin: int

    @property
    def worst_noise(self) -> int:
        """The bits of a fresh ciphertext's distance from a multiple of the secret."""
        return self.noise + self.coin + self.terms.bit_length() + 1

    def for_one_product(self) -> "Sizes":
        """The published coins fill the secret with noise, and a product has twice the bits. These fill only half."""
        return replace(self, coin=self.coin - self.worst_noise + (self.secret - 2) // 2)


# Coron, Naccache and Tibouchi, 2012.
SETS = {
    "Toy": Sizes(27, 1026, 150_000, 158, 936),
    "Small": Sizes(41, 1558, 830_000, 572, 1476),
    "Medium": Sizes(56, 2128, 4_200_000, 2110, 2016),
    "Large": Sizes(71, 2698, 19_350_000, 7659, 2556),
}


@dataclass(frozen=True)
class PublicKey:
    sizes: Sizes
    # A multiple of the secret, and numbers that are each near one.
    modulus: mpz = field(repr=False)
    near_multiples: Sequence[mpz] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Coins:
    """One encryption's randomness: r, and each B."""

    noise: int
    multipliers: Sequence[int]


def generate(sizes: Sizes, random: Random = secrets.randbits) -> tuple[mpz, PublicKey]:
    secret = mpz(random(sizes.secret)) | 1 << sizes.secret - 1 | 1
    quotient_bits = sizes.public - sizes.secret
    most = mpz(random(quotient_bits)) | 1 << quotient_bits - 1 | 1
    near = [
        secret * (mpz(random(quotient_bits + 64)) % most) + _signed(random, sizes.noise) for _ in range(sizes.terms)
    ]
    return secret, PublicKey(sizes, secret * most, [each % (secret * most) for each in near])


def draw(sizes: Sizes, random: Random = secrets.randbits) -> Coins:
    return Coins(_signed(random, sizes.noise + sizes.coin), [random(sizes.coin) for _ in range(sizes.terms)])


def encrypt(key: PublicKey, bit: int, coins: Coins) -> mpz:
    total = sum((x * b for x, b in zip(key.near_multiples, coins.multipliers, strict=True)), mpz(0))
    return (bit + 2 * coins.noise + 2 * total) % key.modulus


def add(key: PublicKey, first: mpz, second: mpz) -> mpz:
    """The exclusive or of their bits."""
    return (first + second) % key.modulus


def multiply(key: PublicKey, first: mpz, second: mpz) -> mpz:
    """The and of their bits, if the key is `for_one_product`."""
    return first * second % key.modulus


def noise_of(secret: mpz, ciphertext: mpz) -> mpz:
    return (ciphertext + secret // 2) % secret - secret // 2


def decrypt(secret: mpz, ciphertext: mpz) -> int:
    return int(noise_of(secret, ciphertext) % 2)


def _signed(random: Random, bits: int) -> int:
    return random(bits + 1) - (1 << bits)
