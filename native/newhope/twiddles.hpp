// The transform's constants. In bit-reversed order, each ring's table is the start of the largest ring's.
#pragma once

#include "field.hpp"

namespace veilface::newhope {

constexpr int kMaxLogN = 11;
constexpr int kMaxN = 1 << kMaxLogN;

// For public values only: these branch and divide.
constexpr int power(int base, int exponent) {
  int result = 1;
  for (; exponent; exponent >>= 1, base = base * base % kQ) result = exponent & 1 ? result * base % kQ : result;
  return result;
}

constexpr int reversed(int value, int bits) {
  int result = 0;
  for (int bit = 0; bit < bits; ++bit) result |= (value >> bit & 1) << (bits - 1 - bit);
  return result;
}

constexpr Factor constant(int c) {
  const int value = c * ((1 << 16) % kQ) % kQ;
  const int centred = value > kHalfQ ? value - kQ : value;
  return {static_cast<i16>(centred), static_cast<i16>(centred * kQInverse)};
}

// A root of x^2048 + 1. Its square is NewHope's own root of x^1024 + 1.
constexpr int kRoot = 5846;
static_assert(power(kRoot, 2) == 7 && power(kRoot, kMaxN) == kQ - 1);
static_assert(static_cast<i16>(kQ * kQInverse) == 1);

struct Twiddles {
  Factor forward[kMaxN];
  Factor inverse[kMaxN];
};

extern const Twiddles kTwiddles;

}  // namespace veilface::newhope
