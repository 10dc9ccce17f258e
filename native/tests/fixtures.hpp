#pragma once

#include <openssl/evp.h>

#include <array>
#include <random>
#include <stdexcept>
#include <vector>

#include "cpu.hpp"
#include "kem.hpp"

namespace veilface::newhope {

inline constexpr Ring kRings[] = {{9, 16}, {10, 8}, {11, 8}, {10, 16}, {11, 16}};

inline std::mt19937_64 seeded(1);

template <class T>
std::vector<T> random_values(std::size_t count, std::uint64_t below = 256) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(seeded() % below);
  return values;
}

inline std::vector<Stream> random_streams(std::size_t count) {
  std::vector<Stream> streams(count);
  for (Stream& stream : streams) {
    for (u32& word : stream.key) word = static_cast<u32>(seeded());
    stream.nonce = static_cast<u32>(seeded());
  }
  return streams;
}

inline std::vector<const char*> backends() {
  return Cpu::supports("avx2") ? std::vector{"portable", "avx2"} : std::vector{"portable"};
}

struct LatticeKeys {
  explicit LatticeKeys(Ring ring, const Stream& seed = random_streams(1)[0]) {
    const auto n = static_cast<std::size_t>(ring.n());
    std::vector<u16> uniform = random_values<u16>(n, kQ), secret(n), hidden(n);
    generate(ring, uniform.data(), seed, secret.data(), hidden.data());
    a.resize(n), b.resize(n), s.resize(n);
    prepare_key(ring, uniform.data(), false, a.data());
    prepare_key(ring, hidden.data(), true, b.data());
    prepare_key(ring, secret.data(), true, s.data());
  }
  PublicKey public_key() const { return {a.data(), b.data()}; }

  std::vector<Factor> a, b, s;
};

// The same library that Python's hashlib uses.
inline void openssl_shake(int bits, kem::In<> input, kem::Out<> output) {
  EVP_MD_CTX* context = EVP_MD_CTX_new();
  const bool done = context && EVP_DigestInit_ex(context, bits == 128 ? EVP_shake128() : EVP_shake256(), nullptr) &&
                    EVP_DigestUpdate(context, input.data(), input.size()) &&
                    EVP_DigestFinalXOF(context, output.data(), output.size());
  EVP_MD_CTX_free(context);
  if (!done) throw std::runtime_error("SHAKE failed");
}

struct KemExchange {
  KemExchange() {
    const auto random = random_values<Byte>(96);
    kem::generate(openssl_shake, kem::In<64>(random.data(), 64), public_key, secret_key);
    kem::encapsulate(openssl_shake, kem::In<32>(&random[64], 32), public_key, ciphertext, shared);
  }
  std::array<Byte, kem::kSeedBytes> decapsulated() const {
    std::array<Byte, kem::kSeedBytes> out;
    kem::decapsulate(openssl_shake, secret_key, ciphertext, out);
    return out;
  }

  std::array<Byte, kem::kPublicKeyBytes> public_key;
  std::array<Byte, kem::kSecretKeyBytes> secret_key;
  std::array<Byte, kem::kCiphertextBytes> ciphertext;
  std::array<Byte, kem::kSeedBytes> shared;
};

}  // namespace veilface::newhope
