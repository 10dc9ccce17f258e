"""The one CKKS parameter set. Stored ciphertexts depend on every value here."""

DEGREE = 4096
SLOTS = DEGREE // 2

# 109 bits in all, SEAL's limit at this degree for 128-bit classical security.
# The second prime serves only key switching, so ciphertexts are taken modulo the first.
MODULUS_BITS = (51, 58)
MODULUS = 2**51 - 2**17 + 1

# One multiplication and no rescale: a product has scale 2^48, so scores wrap at MODULUS / 2^49 = 4.
SCALE = 2.0**24
