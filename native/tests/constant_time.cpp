// Run under Valgrind. Secrets are marked undefined, so it reports any branch or address that depends on one.
// With `lattice` or `ckks` this branches on what that has decrypted, to show that the check can fail.
#include <valgrind/memcheck.h>

#include <cstdio>

#include "ascon.hpp"
#include "fixtures.hpp"
#include "secret_key.hpp"

using namespace veilface::newhope;

namespace {

template <class Range>
void mark_secret(Range& range) {
  VALGRIND_MAKE_MEM_UNDEFINED(range.data(), range.size() * sizeof(range[0]));
}

template <class Range>
void mark_public(Range& range) {
  VALGRIND_MAKE_MEM_DEFINED(range.data(), range.size() * sizeof(range[0]));
}

// Key generation, encryption, decryption and the check. Only b and the ciphertext become public.
bool lattice(const char* backend, Ring ring, bool leak) {
  constexpr std::size_t kCount = 17;
  auto seed = random_streams(1), streams = random_streams(kCount);
  auto messages = random_values<Byte>(kCount * ring.message_bytes());
  mark_secret(seed), mark_secret(streams), mark_secret(messages);
  LatticeKeys keys(ring, seed[0]);
  mark_public(keys.b);
  const Cpu cpu(backend, 1);
  std::vector<Byte> ciphertexts(kCount * ring.ciphertext_bytes()), back(messages.size());
  cpu.encrypt(ring, keys.public_key(), messages.data(), streams, ciphertexts.data());
  mark_public(ciphertexts);
  ciphertexts.back() ^= 1;
  cpu.decrypt(ring, keys.s.data(), kCount, ciphertexts.data(), back.data());
  if (leak && back[0] & 1) std::puts("odd");
  std::vector<u32> differences(kCount);
  cpu.compare(ring, keys.public_key(), back.data(), streams, ciphertexts.data(), differences.data());
  mark_public(differences);
  return differences.front() == 0 && differences.back() != 0;
}

bool decapsulation(bool changed) {
  KemExchange exchange;
  exchange.ciphertext[0] ^= changed;
  auto s = std::span(exchange.secret_key).first<kem::kPolynomialBytes>();
  auto z = std::span(exchange.secret_key).last<kem::kSeedBytes>();
  mark_secret(s), mark_secret(z);
  auto shared = exchange.decapsulated();
  mark_public(shared);
  return (shared != exchange.shared) == changed;
}

// Only the ciphertext, and whether its tag is right, become public.
bool ascon(bool changed) {
  std::array<Byte, 16> key{1}, nonce{};
  auto plaintext = random_values<Byte>(75);
  std::vector<Byte> sealed(plaintext.size() + veilface::ascon::kTagBytes);
  mark_secret(key), mark_secret(plaintext);
  veilface::ascon::seal(key, nonce, nonce, plaintext, sealed.data());
  mark_public(sealed);
  sealed[0] ^= changed;
  std::array genuine{veilface::ascon::open(key, nonce, nonce, sealed, plaintext.data())};
  mark_public(genuine);
  return genuine[0] != changed;
}

// Encoding, and decryption. Only whether the slots fit, the ciphertext and the last comparison become public.
bool ckks(std::string_view backend, bool leak) {
  using namespace veilface::matching;
  const Arithmetic& arithmetic = Arithmetic::named(backend);
  auto key = random_values<u64>(kDegree, veilface::matching::kQ.value);
  std::vector<u64> ciphertext(3 * kDegree);
  std::vector<double> slots(2 * kSlots, 0.25), back(slots.size());
  mark_secret(key), mark_secret(slots);
  std::array right{arithmetic.add_slots(slots.data(), 0x1p24, ciphertext.data())};
  mark_public(ciphertext);
  const SecretKey secret(arithmetic, key.data());
  for (const std::size_t polynomials : {2u, 3u}) {
    secret.decrypt(ciphertext.data(), polynomials, 2, 0x1p24, back.data());
    if (leak && back[0] > 0) std::puts("positive");
    mark_public(back), mark_public(right);
    right[0] &= std::abs(back[7] - 0.25) < 1e-4;
  }
  return right[0];
}

}  // namespace

int main(int count, char** arguments) {
  if (!RUNNING_ON_VALGRIND) return std::puts("This checks nothing outside Valgrind."), 2;
  if (count > 1)
    return arguments[1] == std::string_view("ckks") ? ckks("portable", true) : lattice("portable", kRings[0], true), 0;
  bool right = decapsulation(false) && decapsulation(true) && ascon(false) && ascon(true);
  for (const char* backend : backends()) {
    for (const Ring ring : kRings) right = lattice(backend, ring, false) && right;
    right = ckks(backend, false) && right;
    std::printf("constant time: ran Ascon, the KEM, the lattice scheme and CKKS on %s\n", backend);
  }
  return right ? 0 : 2;
}
