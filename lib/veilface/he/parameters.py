"""The one CKKS parameter set. Stored ciphertexts depend on every value here."""

DEGREE = 4096
SLOTS = DEGREE // 2

# 109 bits in all, SEAL's limit at this degree for 128-bit classical security.
# The second prime serves only key switching, so ciphertexts are taken modulo the first.
MODULUS_BITS = (51, 58)
MODULUS = 2**51 - 2**17 + 1

# Galois elements: 3^step rotates by step. Every step that a search takes is a power of two.
ROTATIONS = [pow(3, 1 << power, 2 * DEGREE) for power in range(SLOTS.bit_length() - 1)]

# One multiplication and no rescale: a product has scale 2^48, so scores wrap at MODULUS / 2^49 = 4.
SCALE = 2.0**24
