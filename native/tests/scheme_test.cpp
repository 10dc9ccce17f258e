#include <gtest/gtest.h>

#include "fixtures.hpp"

namespace veilface::newhope {
namespace {

// Every array is exactly as long as it must be, so that AddressSanitizer sees a step past its end.
TEST(Lattice, BackEndsAndThreadsAgreeOnAnyNumberOfPolynomials) {
  for (const Ring ring : kRings) {
    const LatticeKeys keys(ring);
    for (const std::size_t count : {1u, 7u, 8u, 16u, 17u, 70u}) {
      const auto messages = random_values<Byte>(count * ring.message_bytes());
      const auto junk = random_values<Byte>(count * ring.ciphertext_bytes());
      const auto streams = random_streams(count);
      std::vector<Byte> first_ciphertexts, first_junk;
      for (const char* name : backends()) {
        const Cpu cpu(name, 1 + seeded() % 3);
        std::vector<Byte> ciphertexts(junk.size()), back(messages.size());
        cpu.encrypt(ring, keys.public_key(), messages.data(), streams, ciphertexts.data());
        cpu.decrypt(ring, keys.s.data(), count, ciphertexts.data(), back.data());
        ASSERT_EQ(back, messages);
        cpu.decrypt(ring, keys.s.data(), count, junk.data(), back.data());
        if (first_junk.empty()) first_ciphertexts = ciphertexts, first_junk = back;
        ASSERT_EQ(ciphertexts, first_ciphertexts);
        ASSERT_EQ(back, first_junk);

        const std::size_t changed = seeded() % ciphertexts.size();
        ciphertexts[changed] ^= 0x80;
        std::vector<u32> differences(count);
        cpu.compare(ring, keys.public_key(), messages.data(), streams, ciphertexts.data(), differences.data());
        for (std::size_t row = 0; row < count; ++row) {
          ASSERT_EQ(differences[row] != 0, row == changed / ring.ciphertext_bytes());
        }
      }
    }
  }
}

TEST(Lattice, CallersShareOneSetOfThreads) {
  const Ring ring = kRings[0];
  const LatticeKeys keys(ring);
  const Cpu cpu(backends().back(), 3);
  const auto messages = random_values<Byte>(40 * ring.message_bytes());
  const auto streams = random_streams(40);
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int turn = 0; turn < 20; ++turn) {
        std::vector<Byte> ciphertexts(40 * ring.ciphertext_bytes()), back(messages.size());
        cpu.encrypt(ring, keys.public_key(), messages.data(), streams, ciphertexts.data());
        cpu.decrypt(ring, keys.s.data(), 40, ciphertexts.data(), back.data());
        EXPECT_EQ(back, messages);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(Lattice, RefusesWhatItCannotDo) {
  EXPECT_THROW(make_ring(256, 8), std::invalid_argument);
  EXPECT_THROW(make_ring(1024, 12), std::invalid_argument);
  EXPECT_THROW(Cpu("neon", 1), std::invalid_argument);
  EXPECT_THROW(Cpu("portable", 0), std::invalid_argument);
}

TEST(Kem, SharesASecretUnlessTheCiphertextIsChanged) {
  for (int trial = 0; trial < 20; ++trial) {
    KemExchange exchange;
    ASSERT_EQ(exchange.decapsulated(), exchange.shared);
    exchange.ciphertext[seeded() % kem::kCiphertextBytes] ^= 1;
    ASSERT_NE(exchange.decapsulated(), exchange.shared);
    exchange.ciphertext.fill(0xFF);
    ASSERT_NE(exchange.decapsulated(), exchange.shared);
  }
}

}  // namespace
}  // namespace veilface::newhope
