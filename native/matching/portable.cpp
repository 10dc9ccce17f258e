// The back end for any 64-bit processor.
#include "transform.hpp"

namespace veilface::matching {
namespace {

// Montgomery's product. A factor is w * 2^64, and that over the prime modulo 2^64.
template <Prime kPrime>
struct Montgomery {
  using V = u64;
  struct Factor {
    u64 shifted, over_prime;
  };
  static constexpr Prime kModulus = kPrime;
  static constexpr std::size_t kLanes = 1;
  static constexpr u64 kInverse = [] {
    u64 inverse = 1;
    for (int step = 0; step < 6; ++step) inverse *= 2 - kPrime.value * inverse;  // Newton's: the right bits double.
    return inverse;
  }();

  static void prepare(u64 w, u64& first, u64& second) {
    first = reduce<kPrime>(u128{w} << 64), second = first * kInverse;
  }
  static Factor all(const Table& table, std::size_t i) { return {table.first[i], table.second[i]}; }
  static Factor each(const Table& table, std::size_t i) { return all(table, i); }
  static u64 high(u64 a, u64 b) { return static_cast<u64>(u128{a} * b >> 64); }
  static u64 times(u64 x, Factor w) { return high(x, w.shifted) + kPrime.value - high(x * w.over_prime, kPrime.value); }
  static u64 folded(u64 x) { return x - (x >> kPrime.bits) * kPrime.value; }
};

struct Doubles {
  using Real = double;
  static constexpr std::size_t kLanes = 1;
  static double all(const u64* bits) { return read<double>(bits); }
};

void store(const u64* words, std::size_t stride, u64* out) {
  for (std::size_t i = 0; i < kDegree; i += kGroup, out += stride) std::memcpy(out, words + i, kGroup * sizeof(u64));
}

// By Karatsuba, reduced once at the end. The largest term is (2 * 2^51)^2 = 2^104, and 2^9 of them stay under 2^115.
void accumulate(const u64* a, const u64* b, std::size_t depth, const u64* ahead, u64* sum) {
  for (std::size_t c = 0, step = 0; c < kGroup; ++c) {
    u128 low = 0, high = 0, both = 0;
    for (std::size_t i = c; i < 2 * kGroup * depth; i += 2 * kGroup, ++step) {
      if (step % 4 == 0) prefetch(ahead, depth, step / 4);
      low += u128{a[i]} * b[i];
      high += u128{a[i + kGroup]} * b[i + kGroup];
      both += u128{a[i] + a[i + kGroup]} * (b[i] + b[i + kGroup]);
    }
    sum[c] = reduce<kQ>(low);
    sum[kDegree + c] = reduce<kQ>(both - low - high);
    sum[2 * kDegree + c] = reduce<kQ>(high);
  }
}

}  // namespace

constinit const Routines kPortable{RingOver<Lazy<Montgomery<kQ>>>::kRoutines, RingOver<Lazy<Montgomery<kP>>>::kRoutines,
                                   Complex<Doubles>::kRoutines, {store, accumulate}};

}  // namespace veilface::matching
