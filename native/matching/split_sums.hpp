// The end of a sum that a vector back end has kept in two halves. `U` is a vector of words.
#pragma once

#include "routines.hpp"

namespace veilface::matching {
namespace {

template <class U>
U times_fold(U x) {
  static_assert(kQ.fold == (1 << 17) - 1);
  return (x << 17) - x;
}

// Out: under 2^51 + 2^30.
template <class U>
U fold_q(U x) {
  return (x & ((u64{1} << 51) - 1)) + times_fold(x >> 51);
}

// In: signed words, within 2^62 of zero. Out: 2^51 * high + low, below the prime.
template <class U>
U join_halves(U high, U low) {
  constexpr u64 kPositive = kQ.value << 12;
  const U h = fold_q(high + kPositive);
  // 2^51 * h is 2^17 * h - h, and the top of that folds again.
  const U shifted = ((h & ((u64{1} << 34) - 1)) << 17) + times_fold(h >> 34);
  const U less = fold_q(fold_q(low + kPositive) + shifted + 2 * kQ.value - h) - kQ.value;
  return less + (-(less >> 63) & kQ.value);
}

}  // namespace
}  // namespace veilface::matching
