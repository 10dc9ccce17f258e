// A single lane, for the KEM and for a CUDA thread. NVRTC compiles this file too, so it uses no standard header.
#pragma once

#include "field.hpp"

namespace veilface::newhope {

// An unsigned 32-bit word, for ChaCha20.
struct Word {
  u32 x;

  template <class F>
  static Word each(F value) { return {value(0)}; }
  friend Word operator+(Word a, Word b) { return {a.x + b.x}; }
  friend Word operator^(Word a, Word b) { return {a.x ^ b.x}; }
  template <int kBits>
  Word rotated() const { return {x << kBits | x >> (32 - kBits)}; }
};

// A signed 16-bit value.
struct Scalar {
  i16 x;

  static Scalar all(int value) { return {static_cast<i16>(value)}; }
  friend Scalar operator+(Scalar a, Scalar b) { return all(a.x + b.x); }
  friend Scalar operator-(Scalar a, Scalar b) { return all(a.x - b.x); }
  friend Scalar operator&(Scalar a, Scalar b) { return all(a.x & b.x); }
  friend Scalar operator|(Scalar a, Scalar b) { return all(a.x | b.x); }
  // The two halves of the 32-bit product.
  friend Scalar low(Scalar a, Scalar b) { return all(a.x * b.x); }
  friend Scalar high(Scalar a, Scalar b) { return all(a.x * b.x >> 16); }
  Scalar left(int bits) const { return all(static_cast<u16>(x) << bits); }
  Scalar right(int bits) const { return all(static_cast<u16>(x) >> bits); }
  Scalar sign_shift(int bits) const { return all(x >> bits); }
  Scalar binomial() const { return binomial_by_halving(*this); }
};

}  // namespace veilface::newhope
