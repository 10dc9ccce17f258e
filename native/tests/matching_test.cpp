// Against plain modular arithmetic, under the sanitisers. tests/he/test_kernel.py holds the same code to SEAL.
#include <gtest/gtest.h>

#include "fixtures.hpp"
#include "keys.hpp"
#include "secret_key.hpp"

namespace veilface::matching {
namespace {

std::vector<u64> random_words(std::size_t polynomials, Prime prime = kQ) {
  return newhope::random_values<u64>(polynomials * kDegree, prime.value);
}

class Matching : public testing::TestWithParam<std::string_view> {
 protected:
  const Arithmetic& arithmetic = Arithmetic::named(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Backends, Matching, testing::ValuesIn(Arithmetic::supported()));

TEST_P(Matching, SumsProducts) {
  for (const std::size_t depth : {1u, 3u, 16u}) {
    const auto block = random_words(2 * depth), probe = random_words(2 * depth + 2);
    std::vector<u64> sum(3 * kDegree);
    const Stack held(arithmetic, block), rotations(arithmetic, probe);
    multiply_accumulate(std::array{&held}, std::array{&rotations}, sum);
    for (std::size_t c = 0; c < kDegree; ++c) {
      u128 expected[3] = {};
      for (std::size_t row = 0; row < 2 * depth; ++row) {
        for (const std::size_t half : {0u, 1u}) {
          expected[row % 2 + half] += u128{block[row * kDegree + c]} * probe[(row / 2 * 2 + half) * kDegree + c];
        }
      }
      for (std::size_t i = 0; i < 3; ++i) ASSERT_EQ(sum[i * kDegree + c], static_cast<u64>(expected[i] % kQ.value));
    }
  }
}

// Multiplying by X moves each coefficient up by one, and negates the last.
template <Prime kPrime>
void expect_negacyclic(const Polynomials<kPrime>& ring, std::vector<u64> words) {
  const auto before = words;
  Polynomial x{0, 1}, zero{};
  Table factors;
  ring.forward(x.data()), ring.prepare(x.data(), factors), ring.forward(words.data());
  ring.multiply_add(words.data(), factors, zero.data(), words.data()), ring.inverse(words.data());
  EXPECT_EQ(words[0], (kPrime.value - before.back()) % kPrime.value);
  EXPECT_TRUE(std::equal(words.begin() + 1, words.end(), before.begin()));
}

TEST_P(Matching, TransformsMultiplyPolynomials) {
  expect_negacyclic(arithmetic.q, random_words(1)), expect_negacyclic(arithmetic.q, std::vector(kDegree, kQ.value - 1));
  expect_negacyclic(arithmetic.p, random_words(1, kP)),
      expect_negacyclic(arithmetic.p, std::vector(kDegree, kP.value - 1));
}

// Under the secret 0, a ciphertext is its plaintext and any key will do.
TEST_P(Matching, RotatesAndFoldsSlots) {
  const Keys keys(arithmetic, std::vector<u64>((1 + kSteps) * Keys::kKeyWords));
  std::vector<u64> probe(2 * kDegree), block(16 * 2 * kDegree), sum(3 * kDegree);
  std::vector<double> slots(2 * kSlots);
  slots[2 * 11] = 0.5;
  ASSERT_TRUE(arithmetic.add_slots(slots.data(), 0x1p24, probe.data()));
  std::fill_n(&block[11 * 2 * kDegree], kDegree, 1);
  const Stack held(arithmetic, block), rotations = keys.rotations(probe.data(), 1, 16, 4);
  multiply_accumulate(std::array{&held}, std::array{&rotations}, sum);
  keys.relinearise(sum.data(), 2, probe.data());
  SecretKey(arithmetic, Polynomial{}.data()).decrypt(probe.data(), 2, 2, 0x1p24, slots.data());
  for (std::size_t i = 0; i < slots.size(); ++i) ASSERT_NEAR(slots[i], i % 1024 ? 0 : 0.5, 1e-4);
}

}  // namespace
}  // namespace veilface::matching
