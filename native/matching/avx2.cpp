// The AVX2 back end. It has no wide integer product, so words modulo the 51-bit prime are multiplied as doubles, where
// a fused multiply-add recovers exactly what rounding took away. Those doubles are whole numbers, and so never
// subnormal, which is the one case in which such instructions take longer.
#include <immintrin.h>

#include "split_sums.hpp"
#include "transform.hpp"

namespace veilface::matching {
namespace {

using D = double __attribute__((vector_size(32)));
using U = u64 __attribute__((vector_size(32)));

constexpr double kPrime = static_cast<double>(kQ.value);
// Its last place is 1. Added to a number within 2^51 of zero, it rounds that, and leaves it in the low bits.
constexpr double kRound = 0x3p51;

D splat(double x) { return D{x, x, x, x}; }
D fused(D a, D b, D c) { return _mm256_fmadd_pd(a, b, c); }
U bits(D x) { return reinterpret_cast<U>(x); }
D as_double(U words) { return reinterpret_cast<D>(words | bits(splat(0x1p52))) - 0x1p52; }

// In: within 2^102 of zero. Out: within half the prime and a hair.
D centred(D x) { return fused(fused(x, splat(1 / kPrime), splat(kRound)) - kRound, splat(-kPrime), x); }

struct Lanes {
  using Real = D;
  static constexpr std::size_t kLanes = 4;
  static D all(const u64* word) { return splat(read<double>(word)); }

  template <class V>
  static void transpose(V& a, V& b, V& c, V& d) {
    const auto raw = [](V x) { return reinterpret_cast<__m256d>(x); };
    const __m256d ab_even = _mm256_unpacklo_pd(raw(a), raw(b)), ab_odd = _mm256_unpackhi_pd(raw(a), raw(b));
    const __m256d cd_even = _mm256_unpacklo_pd(raw(c), raw(d)), cd_odd = _mm256_unpackhi_pd(raw(c), raw(d));
    a = reinterpret_cast<V>(_mm256_permute2f128_pd(ab_even, cd_even, 0x20));
    b = reinterpret_cast<V>(_mm256_permute2f128_pd(ab_odd, cd_odd, 0x20));
    c = reinterpret_cast<V>(_mm256_permute2f128_pd(ab_even, cd_even, 0x31));
    d = reinterpret_cast<V>(_mm256_permute2f128_pd(ab_odd, cd_odd, 0x31));
  }
};

// Bounds are on the distance from zero, in primes. A factor is within 1/2.
struct ModuloQ : Lanes {
  using V = D;
  using Factor = D;

  static D load(const u64* words) { return as_double(read<U>(words)); }
  static void store(D x, u64* words) {
    const U whole = bits(centred(x) + kRound) - bits(splat(kRound));
    write(whole + (-(whole >> 63) & kQ.value), words);
  }
  static void prepare(u64 w, u64& first, u64& second) { first = second = bits(centred(as_double(U{w})))[0]; }
  static D all(const Table& table, std::size_t i) { return Lanes::all(table.first + i); }
  static D each(const Table& table, std::size_t i) { return read<D>(table.first + i); }

  // In: under 2. The rounded product is then under 2^102, so it lost at most 2^48. Out: 1/2 + 1/8.
  static D times(D x, D w) {
    const D rounded = x * w;
    return centred(rounded) + fused(x, w, -rounded);
  }

  // In and out: 9/8.
  template <bool>
  static void forward(D& x, D& y, D root) {
    const D kept = centred(x), product = times(y, root);
    x = kept + product, y = kept - product;
  }

  // In: 5/8, or words. Out: 5/8.
  template <bool>
  static void inverse(D& x, D& y, D root) {
    const D sum = x + y;
    y = times(x - y, root), x = centred(sum);
  }
};

// Too wide for doubles. A factor is w and 2^31 * w, each in halves of 29 bits, for the two halves of a value.
struct ModuloP : Lanes {
  using V = U;
  struct Factor {
    U plain, shifted;
  };
  static constexpr Prime kModulus = kP;
  static constexpr u64 kHalf = (u64{1} << 29) - 1;

  static u64 halves(u64 w) { return (w & kHalf) | (w >> 29 << 32); }
  static void prepare(u64 w, u64& first, u64& second) { first = halves(w), second = halves(reduce<kP>(u128{w} << 31)); }
  static Factor all(const Table& table, std::size_t i) { return {U{} + table.first[i], U{} + table.second[i]}; }
  static Factor each(const Table& table, std::size_t i) {
    return {read<U>(table.first + i), read<U>(table.second + i)};
  }

  // Of the low 32 bits of each.
  static U narrow(U a, U b) {
    return reinterpret_cast<U>(_mm256_mul_epu32(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
  }
  static U folded(U x) { return (x & ((u64{1} << 58) - 1)) + narrow(x >> 58, U{} + kP.fold); }

  // In: under 2^62. Both sums are then under 2^61, and the product is low + 2^29 * high.
  static U times(U x, Factor w) {
    const U bottom = x & 0x7FFF'FFFF, top = x >> 31;
    const U low = narrow(bottom, w.plain) + narrow(top, w.shifted);
    const U high = narrow(bottom, w.plain >> 32) + narrow(top, w.shifted >> 32);
    return folded(low + ((high & kHalf) << 29) + narrow(high >> 29, U{} + kP.fold));
  }
};

void store(const u64* words, std::size_t stride, u64* out) {
  for (std::size_t i = 0; i < kDegree; i += 4)
    write(centred(ModuloQ::load(words + i)), out + i / kGroup * stride + i % kGroup);
}

// Products within 2^102 of zero, each split exactly into 2^51 * H + L. Added to kHigh, whose last place is 2^51, a
// product leaves H in the low bits of a double. What that rounded away is L, which kRound leaves likewise.
// The doubles' bits are summed as integers, and the constants' bits are taken off at the start.
struct Sum {
  static constexpr double kHigh = 0x3p102;
  U high, low;

  explicit Sum(u64 terms) : high(-terms * bits(splat(kHigh))), low(-terms * bits(splat(kRound))) {}
  void add(D x, D y) {
    const D rounded = fused(x, y, splat(kHigh));
    high += bits(rounded), low += bits(fused(x, y, kHigh + kRound - rounded));
  }
};

// By Karatsuba. Over 2^9 terms, each half stays within 2^61 of zero.
void accumulate(const u64* a, const u64* b, std::size_t depth, const u64* ahead, u64* sum) {
  for (std::size_t c = 0, line = 0; c < kGroup; c += 4) {
    Sum first(depth), last(depth), both(depth);
    for (std::size_t i = c; i < 2 * kGroup * depth; i += 2 * kGroup) {
      prefetch(ahead, depth, line++);
      const D a0 = read<D>(a + i), a1 = read<D>(a + i + kGroup), b0 = read<D>(b + i), b1 = read<D>(b + i + kGroup);
      first.add(a0, b0), last.add(a1, b1), both.add(a0 + a1, b0 + b1);
    }
    write(join_halves(first.high, first.low), sum + c);
    write(join_halves(both.high - first.high - last.high, both.low - first.low - last.low), sum + kDegree + c);
    write(join_halves(last.high, last.low), sum + 2 * kDegree + c);
  }
}

}  // namespace

constinit const Routines kAvx2{RingOver<ModuloQ>::kRoutines, RingOver<Lazy<ModuloP>>::kRoutines,
                               Complex<Lanes>::kRoutines, {store, accumulate}};

}  // namespace veilface::matching
