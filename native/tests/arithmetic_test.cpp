#include <gtest/gtest.h>

#include <bit>

#include "fixtures.hpp"
#include "transform.hpp"

namespace veilface::newhope {
namespace {

int residue(long value) { return static_cast<int>((value % kQ + kQ) % kQ); }

TEST(Field, EveryInputKeepsItsStatedBound) {
  for (int a = -32768; a < 32768; ++a) {
    const Scalar x = Scalar::all(a);
    ASSERT_LE(std::abs(reduce(x).x), kReducedBound);
    ASSERT_EQ(canonical(x).x, residue(a));
    ASSERT_EQ(decode_bit(x).x, 4 * residue(a) >= kQ && 4 * residue(a) <= 3 * kQ);
    ASSERT_EQ(x.binomial().x, std::popcount(static_cast<Byte>(a)) - std::popcount(static_cast<Byte>(a >> 8)));
    for (const int other : {-32768, -1, 1, 6144, 32767}) {
      const int product = multiply(Scalar::all(other), prepare(x, 1)).x;
      ASSERT_LE(std::abs(product), kProductBound);
      ASSERT_EQ(residue(product), residue(long{a} * other));
    }
  }
}

std::vector<int> schoolbook(const std::vector<Scalar>& a, const std::vector<Scalar>& b) {
  const std::size_t n = a.size();
  std::vector<int> product(n);
  for (std::size_t at = 0; at < n; ++at) {
    long sum = 0;
    for (std::size_t i = 0; i < n; ++i) sum += long{a[i].x} * b[(at + n - i) % n].x * (i > at ? -1 : 1);
    product[at] = residue(sum);
  }
  return product;
}

TEST(Transform, AgreesWithSchoolbookMultiplicationInEveryRing) {
  for (int log_n = 9; log_n <= kMaxLogN; ++log_n) {
    const std::size_t n = std::size_t{1} << log_n;
    for (int trial = 0; trial < 6; ++trial) {
      std::vector<Scalar> a(n), b(n);
      for (auto* polynomial : {&a, &b}) {
        // Any 16-bit values; then those at the ends of the range; then those that reduce to the most.
        const int extreme = trial < 4 ? 32767 : kHalfQ;
        for (Scalar& value : *polynomial) {
          value = Scalar::all(trial < 2 ? static_cast<int>(seeded()) : trial % 2 && seeded() % 2 ? -extreme : extreme);
        }
      }
      const std::vector<int> expected = schoolbook(a, b);
      forward(a.data(), log_n);
      forward(b.data(), log_n);
      for (std::size_t i = 0; i < n; ++i) a[i] = multiply(a[i], prepare(b[i], one_over_n(log_n)));
      inverse(a.data(), log_n);
      for (std::size_t i = 0; i < n; ++i) ASSERT_EQ(canonical(a[i]).x, expected[i]) << n << " " << trial;
    }
  }
}

}  // namespace
}  // namespace veilface::newhope
