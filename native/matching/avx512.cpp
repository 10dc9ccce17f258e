// The sums with AVX-512 IFMA, whose 52-bit products fit the 51-bit prime. Nothing else takes long enough to gain by it.
#include <immintrin.h>

#include <cstring>

#include "split_sums.hpp"

namespace veilface::matching {
namespace {

using U = u64 __attribute__((vector_size(64)));

// 2^52 * high + low.
struct Sum {
  U high{}, low{};

  void add(U x, U y) {
    const auto raw = [](U words) { return reinterpret_cast<__m512i>(words); };
    high = reinterpret_cast<U>(_mm512_madd52hi_epu64(raw(high), raw(x), raw(y)));
    low = reinterpret_cast<U>(_mm512_madd52lo_epu64(raw(low), raw(x), raw(y)));
  }
  void write(u64* words) const { _mm512_storeu_si512(words, reinterpret_cast<__m512i>(join_halves(2 * high, low))); }
};

U read(const u64* words) { return reinterpret_cast<U>(_mm512_loadu_si512(words)); }

void store(const u64* words, std::size_t stride, u64* out) { kPortable.sums.store(words, stride, out); }

// By Karatsuba. Over 2^9 terms a low half is under 2^61, so the middle one is within 2^62 of zero.
void accumulate(const u64* a, const u64* b, std::size_t depth, const u64* ahead, u64* sum) {
  Sum first, last, both;
  for (std::size_t i = 0; i < 2 * kGroup * depth; i += 2 * kGroup) {
    prefetch(ahead, depth, i / kGroup), prefetch(ahead, depth, i / kGroup + 1);
    const U a0 = read(a + i), a1 = read(a + i + kGroup), b0 = read(b + i), b1 = read(b + i + kGroup);
    first.add(a0, b0), last.add(a1, b1), both.add(a0 + a1, b0 + b1);
  }
  first.write(sum);
  Sum{both.high - first.high - last.high, both.low - first.low - last.low}.write(sum + kDegree);
  last.write(sum + 2 * kDegree);
}

}  // namespace

constinit const SumRoutines kAvx512Sums{store, accumulate};

}  // namespace veilface::matching
