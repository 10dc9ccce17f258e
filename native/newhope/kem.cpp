#include "kem.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "transform.hpp"
#include "wipe.hpp"

namespace veilface::newhope::kem {
namespace {

constexpr int kLogN = 10;
constexpr std::size_t kN = 1 << kLogN;
constexpr std::size_t kSealedBytes = kCiphertextBytes - kSeedBytes;

using Polynomial = Secret<std::array<Scalar, kN>>;
template <std::size_t N>
using Bytes = Secret<std::array<Byte, N>>;

// round(8v / q) mod 8. A division's time would depend on v, so it multiplies by ceil(2^32 / q).
constexpr u32 compress(u32 v) { return static_cast<u32>((8 * v + kHalfQ) * std::uint64_t{349497} >> 32) & 7; }
static_assert([] {
  for (u32 v = 0; v < kQ; ++v) {
    if (compress(v) != (8 * v + kHalfQ) / kQ % 8) return false;
  }
  return true;
}());

template <class... Parts>
void hash(const Shake& shake, Out<> out, const Parts&... parts) {
  Bytes<128> joined;  // The longest is a tag and two seeds.
  auto end = joined.begin();
  ((end = std::copy(std::begin(parts), std::end(parts), end)), ...);
  shake(256, {joined.begin(), end}, out);
}

std::array<Byte, 1> tag(std::size_t value) { return {static_cast<Byte>(value)}; }

// The specification orders a transform's input and output the other way round from ours.
void reorder(Polynomial& p) {
  for (std::size_t i = 0; i < kN; ++i) {
    const auto j = static_cast<std::size_t>(reversed(static_cast<int>(i), kLogN));
    if (i < j) std::swap(p[i], p[j]);
  }
}

Polynomial transformed(Polynomial p) {
  reorder(p);
  forward(p.data(), kLogN);
  reorder(p);
  return p;
}

// The inverse transform of a * b. Out: within kProductBound.
Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial p;
  for (std::size_t i = 0; i < kN; ++i) p[i] = multiply(a[i], prepare(b[i], one_over_n(kLogN)));
  reorder(p);
  inverse(p.data(), kLogN);
  return p;
}

// The seed is public, so rejection may branch.
Polynomial uniform(const Shake& shake, In<kSeedBytes> seed) {
  Polynomial p;
  std::array<Byte, kSeedBytes + 1> input;
  std::ranges::copy(seed, input.begin());
  for (std::size_t part = 0; part < 16; ++part) {
    input.back() = static_cast<Byte>(part);
    for (std::size_t found = 0, length = 168; found < 64; length *= 2) {
      std::vector<Byte> stream(length);
      shake(128, input, stream);
      found = 0;
      for (std::size_t at = 0; at < length && found < 64; at += 2) {
        const int word = stream[at] | stream[at + 1] << 8;
        if (word < 5 * kQ) p[64 * part + found++] = Scalar::all(word % kQ);
      }
    }
  }
  return p;
}

Polynomial noise(const Shake& shake, In<kSeedBytes> seed, std::size_t counter) {
  Polynomial p;
  Bytes<128> stream;
  for (std::size_t part = 0; part < 16; ++part) {
    hash(shake, stream, seed, tag(counter), tag(part));
    for (std::size_t i = 0; i < 64; ++i) p[64 * part + i] = Scalar::all(stream[2 * i] | stream[2 * i + 1] << 8).binomial();
  }
  return p;
}

void write(const Polynomial& p, Out<kPolynomialBytes> out) {
  for (std::size_t group = 0; group < kN / 8; ++group) {
    Scalar words[8];
    for (std::size_t i = 0; i < 8; ++i) words[i] = canonical(p[8 * group + i]);
    pack(words, words);
    for (std::size_t i = 0; i < 14; ++i) out[14 * group + i] = static_cast<Byte>(words[i / 2].x >> i % 2 * 8);
  }
}

Polynomial read(In<kPolynomialBytes> in) {
  Polynomial p;
  for (std::size_t group = 0; group < kN / 8; ++group) {
    Scalar* words = &p[8 * group];
    for (std::size_t i = 0; i < 7; ++i) words[i] = Scalar::all(in[14 * group + 2 * i] | in[14 * group + 2 * i + 1] << 8);
    unpack(words, words);
  }
  return p;
}

// Writes uniform(rho) * secret + NTT(noise(seed, 1)), and returns the secret, NTT(noise(seed, 0)).
Polynomial hide_secret(const Shake& shake, In<kSeedBytes> rho, In<kSeedBytes> seed, Out<kPolynomialBytes> out) {
  const Polynomial a = uniform(shake, rho);
  Polynomial secret = transformed(noise(shake, seed, 0)), sum = transformed(noise(shake, seed, 1));
  for (std::size_t i = 0; i < kN; ++i) sum[i] = multiply(secret[i], prepare(a[i], 1)) + reduce(sum[i]);
  write(sum, out);
  return secret;
}

// Derives K, r and d from the message, writes the ciphertext, and returns K.
Bytes<kSeedBytes> encrypt(const Shake& shake, In<kSeedBytes> message, In<kPublicKeyBytes> key, In<kSeedBytes> key_hash,
                          Out<kCiphertextBytes> out) {
  Bytes<3 * kSeedBytes> derived;
  hash(shake, derived, tag(0x08), message, key_hash);
  const auto r = In<3 * kSeedBytes>(derived).subspan<kSeedBytes, kSeedBytes>();
  const Polynomial t = hide_secret(shake, key.last<kSeedBytes>(), r, out.first<kPolynomialBytes>());
  const Polynomial v = product(t, read(key.first<kPolynomialBytes>())), error = noise(shake, r, 2);
  for (std::size_t group = 0; group < kN / 8; ++group) {
    u32 bits = 0;
    for (std::size_t i = 0; i < 8; ++i) {
      const Scalar bit = encode_bit(Scalar::all(message[group % kSeedBytes]), static_cast<int>(i));
      bits |= compress(static_cast<u32>(canonical(v[8 * group + i] + error[8 * group + i] + bit).x)) << 3 * i;
    }
    for (std::size_t i = 0; i < 3; ++i) out[kPolynomialBytes + 3 * group + i] = static_cast<Byte>(bits >> 8 * i);
  }
  std::copy_n(&derived[2 * kSeedBytes], kSeedBytes, &out[kSealedBytes]);
  Bytes<kSeedBytes> k;
  std::copy_n(derived.begin(), kSeedBytes, k.begin());
  return k;
}

Bytes<kSeedBytes> decrypt(In<kPolynomialBytes> secret, In<kCiphertextBytes> in) {
  const Polynomial w = product(read(in.first<kPolynomialBytes>()), read(secret));
  Bytes<kSeedBytes> message{};
  for (std::size_t bit = 0; bit < 256; ++bit) {
    int distance = 0;  // Of the bit's four coefficients from q/2.
    for (std::size_t i = bit; i < kN; i += 256) {
      const Byte* group = &in[kPolynomialBytes + 3 * (i / 8)];
      const int h = (group[0] | group[1] << 8 | group[2] << 16) >> 3 * (i % 8) & 7;
      const int offset = canonical(w[i] - Scalar::all((h * kQ + 4) >> 3)).x - kHalfQ;
      distance += (offset ^ offset >> 31) - (offset >> 31);
    }
    message[bit / 8] |= static_cast<Byte>(static_cast<u32>(distance - kQ) >> 31 << bit % 8);
  }
  return message;
}

void finish(const Shake& shake, In<kSeedBytes> k, In<kCiphertextBytes> ciphertext, Out<kSeedBytes> shared) {
  Bytes<kSeedBytes> digest;
  shake(256, ciphertext, digest);
  hash(shake, shared, k, digest);
}

}  // namespace

void generate(const Shake& shake, In<2 * kSeedBytes> random, Out<kPublicKeyBytes> key, Out<kSecretKeyBytes> secret) {
  Bytes<2 * kSeedBytes> seeds;
  hash(shake, seeds, tag(0x01), random.first<kSeedBytes>());
  const In<2 * kSeedBytes> both(seeds);
  const auto rho = both.first<kSeedBytes>();
  write(hide_secret(shake, rho, both.last<kSeedBytes>(), key.first<kPolynomialBytes>()), secret.first<kPolynomialBytes>());
  std::ranges::copy(rho, &key[kPolynomialBytes]);
  std::ranges::copy(key, &secret[kPolynomialBytes]);
  shake(256, key, secret.last<2 * kSeedBytes>().first<kSeedBytes>());
  std::ranges::copy(random.last<kSeedBytes>(), secret.last<kSeedBytes>().begin());
}

void encapsulate(const Shake& shake, In<kSeedBytes> random, In<kPublicKeyBytes> key, Out<kCiphertextBytes> ciphertext,
                 Out<kSeedBytes> shared) {
  Bytes<kSeedBytes> message, key_hash;
  hash(shake, message, tag(0x04), random);
  shake(256, key, key_hash);
  finish(shake, encrypt(shake, message, key, key_hash, ciphertext), ciphertext, shared);
}

void decapsulate(const Shake& shake, In<kSecretKeyBytes> secret, In<kCiphertextBytes> ciphertext,
                 Out<kSeedBytes> shared) {
  Bytes<kCiphertextBytes> again;
  Bytes<kSeedBytes> k = encrypt(shake, decrypt(secret.first<kPolynomialBytes>(), ciphertext),
                                secret.subspan<kPolynomialBytes, kPublicKeyBytes>(),
                                secret.last<2 * kSeedBytes>().first<kSeedBytes>(), again);
  u32 difference = 0;
  for (std::size_t i = 0; i < kCiphertextBytes; ++i) difference |= static_cast<u32>(again[i] ^ ciphertext[i]);
  u32 rejected = 0 - ((0 - difference) >> 31);
  asm volatile("" : "+r"(rejected));  // Or the compiler may see that it is all or nothing, and branch.
  const auto z = secret.last<kSeedBytes>();
  for (std::size_t i = 0; i < kSeedBytes; ++i) k[i] ^= static_cast<Byte>(rejected & (k[i] ^ z[i]));
  finish(shake, k, ciphertext, shared);
}

}  // namespace veilface::newhope::kem
