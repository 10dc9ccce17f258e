// The back end for any CPU. GCC's and Clang's generic vectors become SSE2, NEON or plain words, as the CPU allows.
#pragma once

#include <cstring>

#include "backend.hpp"

namespace veilface::newhope {

struct Portable {
  static constexpr int kLanes = 8;
  using Signed = i16 __attribute__((vector_size(16)));
  using Unsigned = u16 __attribute__((vector_size(16)));
  using Wide = u32 __attribute__((vector_size(16)));

  struct W {
    Wide x;

    template <class F>
    static W each(F value) { return {Wide{value(0), value(1), value(2), value(3)}}; }
    friend W operator+(W a, W b) { return {a.x + b.x}; }
    friend W operator^(W a, W b) { return {a.x ^ b.x}; }
    template <int kBits>
    W rotated() const { return {x << kBits | x >> (32 - kBits)}; }
  };

  struct V {
    Unsigned x;

    static V all(int value) { return {Unsigned{} + static_cast<u16>(value)}; }
    friend V operator+(V a, V b) { return {a.x + b.x}; }
    friend V operator-(V a, V b) { return {a.x - b.x}; }
    friend V operator&(V a, V b) { return {a.x & b.x}; }
    friend V operator|(V a, V b) { return {a.x | b.x}; }
    friend V low(V a, V b) { return {a.x * b.x}; }
    // No operator gives this, but compilers know the loop, if it is left a loop.
    friend V high(V a, V b) {
      i16 left[kLanes], right[kLanes];
      std::memcpy(left, &a, sizeof(a));
      std::memcpy(right, &b, sizeof(b));
#ifndef __clang__
#pragma GCC unroll 1
#endif
      for (int i = 0; i < kLanes; ++i) left[i] = static_cast<i16>(left[i] * right[i] >> 16);
      std::memcpy(&a, left, sizeof(a));
      return a;
    }
    V left(int bits) const { return {x << bits}; }
    V right(int bits) const { return {x >> bits}; }
    V sign_shift(int bits) const { return {Unsigned(Signed(x) >> bits)}; }
    V binomial() const { return binomial_by_halving(*this); }
  };

  static V low_halves(W even, W odd) { return {Unsigned((even.x & 0xFFFF) | odd.x << 16)}; }
  static V high_halves(W even, W odd) { return {Unsigned(even.x >> 16 | (odd.x & 0xFFFF0000))}; }

  static V zip_low(V a, V b) { return {Unsigned{a.x[0], b.x[0], a.x[1], b.x[1], a.x[2], b.x[2], a.x[3], b.x[3]}}; }
  static V zip_high(V a, V b) { return {Unsigned{a.x[4], b.x[4], a.x[5], b.x[5], a.x[6], b.x[6], a.x[7], b.x[7]}}; }

  static V load(const Byte* row, std::size_t) {
    V words;
    std::memcpy(&words, row, sizeof(words));
    return words;
  }
  static void store(V words, Byte* row, std::size_t) { std::memcpy(row, &words, sizeof(words)); }
};

}  // namespace veilface::newhope
