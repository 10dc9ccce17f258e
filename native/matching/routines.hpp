// What a back end provides. Every routine takes and gives words below their prime, unless it says otherwise, and none
// but `accumulate` has a branch or an index that depends on its data.
//
// Only a back end's own file is compiled for its instructions. What it includes must have internal linkage, or the
// linker could hand an AVX2 copy to a CPU without AVX2.
#pragma once

#include <cstddef>
#include <cstdint>

namespace veilface::matching {

using u64 = std::uint64_t;
using u128 = unsigned __int128;

inline constexpr std::size_t kDegree = 4096, kSlots = kDegree / 2, kMaxDepth = 512;

// 2^bits - fold, so that high bits trade for a small multiple of themselves.
struct Prime {
  int bits;
  u64 fold, value;
};

// SEAL's CoeffModulus::Create(4096, {51, 58}). Ciphertexts are taken modulo the first, and keys modulo both.
inline constexpr Prime kQ{51, 131'071, (u64{1} << 51) - 131'071};
inline constexpr Prime kP{58, 581'631, (u64{1} << 58) - 581'631};

// In: x < 2^(bits + 64). The folds leave less than 2^84, and then less than twice the prime.
template <Prime kPrime>
static inline u64 reduce(u128 x) {
  constexpr u64 kLow = (u64{1} << kPrime.bits) - 1;
  const u128 once = u128{static_cast<u64>(x >> kPrime.bits)} * kPrime.fold + (static_cast<u64>(x) & kLow);
  const u64 less = static_cast<u64>(once >> kPrime.bits) * kPrime.fold + (static_cast<u64>(once) & kLow) - kPrime.value;
  return less + (-(less >> 63) & kPrime.value);
}

// Multipliers in a back end's own form, of two words each.
struct Table {
  alignas(64) u64 first[kDegree], second[kDegree];
};

// Polynomials modulo X^kDegree + 1 and one prime. The transform is SEAL's: its output is in bit-reversed order.
struct RingRoutines {
  void (*prepare)(const u64* values, Table& out);
  // The roots are in the order that transform.hpp gives. The first inverse root is 1 / kDegree.
  void (*forward)(const Table& roots, u64* words);
  void (*inverse)(const Table& inverse_roots, u64* words);
  // out = x * factors + addend, word by word. `out` may be either of the others.
  void (*multiply_add)(const u64* x, const Table& factors, const u64* addend, u64* out);
};

// The same transform over the complex numbers, whose roots are the bits of doubles. A slot is a real and an imaginary
// part, and `positions` says where the transform has each, and then each one's conjugate.
struct SlotRoutines {
  void (*evaluate)(const Table& roots, const std::uint16_t* positions, const double* coefficients, double* slots);
  // It gives kDegree times the coefficients.
  void (*interpolate)(const Table& inverse_roots, const std::uint16_t* positions, const double* slots,
                      double* coefficients);
};

// A stack keeps this many coefficients, which is a cache line, side by side.
inline constexpr std::size_t kGroup = 8;

// Fetches one of a group's 2 * depth lines. Four places in turn keep more reads under way than one does.
static inline void prefetch(const u64* group, std::size_t depth, std::size_t line) {
  __builtin_prefetch(group + line % 4 * (depth * kGroup / 2) + line / 4 * kGroup, 0, 1);
}

struct SumRoutines {
  // One polynomial into the form that `accumulate` reads, with a group every `stride` words.
  void (*store)(const u64* words, std::size_t stride, u64* out);
  // One group of the sum over d of a[d] * b[d], where each is [depth][2][kGroup]. Its three polynomials are kDegree
  // apart in `sum`. As many words as `a` has are fetched from `ahead`, for a later call.
  void (*accumulate)(const u64* a, const u64* b, std::size_t depth, const u64* ahead, u64* sum);
};

struct Routines {
  RingRoutines q, p;
  SlotRoutines slots;
  SumRoutines sums;
};

extern const Routines kPortable, kAvx2;
extern const SumRoutines kAvx512Sums;

}  // namespace veilface::matching
