// NewHope1024-CCA-KEM, specification 1.1. Randomness and the hash come in as arguments.
#pragma once

#include <functional>
#include <span>

#include "backend.hpp"

namespace veilface::newhope::kem {

constexpr std::size_t kSeedBytes = 32;
constexpr std::size_t kPolynomialBytes = 1024 * 14 / 8;
constexpr std::size_t kPublicKeyBytes = kPolynomialBytes + kSeedBytes;
constexpr std::size_t kSecretKeyBytes = kPolynomialBytes + kPublicKeyBytes + 2 * kSeedBytes;
constexpr std::size_t kCiphertextBytes = kPolynomialBytes + 1024 * 3 / 8 + kSeedBytes;

template <std::size_t N = std::dynamic_extent>
using In = std::span<const Byte, N>;
template <std::size_t N = std::dynamic_extent>
using Out = std::span<Byte, N>;

// SHAKE128 or SHAKE256, by `bits`, from a library.
using Shake = std::function<void(int bits, In<> input, Out<> output)>;

void generate(const Shake&, In<2 * kSeedBytes> random, Out<kPublicKeyBytes>, Out<kSecretKeyBytes>);

void encapsulate(const Shake&, In<kSeedBytes> random, In<kPublicKeyBytes>, Out<kCiphertextBytes>,
                 Out<kSeedBytes> shared);

// Never fails: a changed ciphertext gives an unrelated secret, in the same time.
void decapsulate(const Shake&, In<kSecretKeyBytes>, In<kCiphertextBytes>, Out<kSeedBytes> shared);

}  // namespace veilface::newhope::kem
