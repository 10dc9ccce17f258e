#include <gtest/gtest.h>

#include "fixtures.hpp"
#include "kernel.hpp"

namespace veilface::matching {
namespace {

// An odd depth takes the portable loop, and an even one AVX2 where there is any.
class Matching : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(Depths, Matching, testing::Values(1, 2, 3, 16));

TEST_P(Matching, AgreesWithPlainModularArithmetic) {
  const std::size_t depth = GetParam();
  const auto block = newhope::random_values<std::uint64_t>(depth * 2 * kDegree, kModulus);
  const auto probe = newhope::random_values<std::uint64_t>((depth + 1) * 2 * kDegree, kModulus);
  std::vector<std::uint64_t> sum(3 * kDegree);
  const Stack held(block), rotations(probe);
  multiply_accumulate(std::array{&held}, std::array{&rotations}, sum);
  for (std::size_t c = 0; c < kDegree; ++c) {
    unsigned __int128 expected[3] = {};
    for (std::size_t row = 0; row < 2 * depth; ++row) {
      for (const std::size_t half : {0u, 1u}) {
        expected[row % 2 + half] +=
            static_cast<unsigned __int128>(block[row * kDegree + c]) * probe[(row / 2 * 2 + half) * kDegree + c];
      }
    }
    for (std::size_t i = 0; i < 3; ++i) ASSERT_EQ(sum[i * kDegree + c], static_cast<std::uint64_t>(expected[i] % kModulus));
  }
}

}  // namespace
}  // namespace veilface::matching
