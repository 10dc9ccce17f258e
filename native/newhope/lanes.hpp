// Lanes in plain C++. One lane serves the KEM and a CUDA thread; with more, the compiler vectorises the loops.
// NVRTC compiles this file too, so it uses no standard header.
#pragma once

#include "field.hpp"

namespace veilface::newhope {

// Unsigned 32-bit lanes, for ChaCha20.
template <int N>
struct Words {
  u32 lane[N];

  template <class F>
  static Words each(F value) {
    Words result;
    for (int i = 0; i < N; ++i) result.lane[i] = value(i);
    return result;
  }
  friend Words operator+(Words a, Words b) { return each([&](int i) { return a.lane[i] + b.lane[i]; }); }
  friend Words operator^(Words a, Words b) { return each([&](int i) { return a.lane[i] ^ b.lane[i]; }); }
  template <int kBits>
  Words rotated() const {
    return each([&](int i) { return lane[i] << kBits | lane[i] >> (32 - kBits); });
  }
};

// Signed 16-bit lanes.
template <int N>
struct Lanes {
  i16 lane[N];

  template <class F>
  static Lanes each(F value) {
    Lanes result;
    for (int i = 0; i < N; ++i) result.lane[i] = static_cast<i16>(value(i));
    return result;
  }
  static Lanes all(int value) { return each([&](int) { return value; }); }
  friend Lanes operator+(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] + b.lane[i]; }); }
  friend Lanes operator-(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] - b.lane[i]; }); }
  friend Lanes operator&(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] & b.lane[i]; }); }
  friend Lanes operator|(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] | b.lane[i]; }); }
  // The two halves of the 32-bit product.
  friend Lanes low(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] * b.lane[i]; }); }
  friend Lanes high(Lanes a, Lanes b) { return each([&](int i) { return a.lane[i] * b.lane[i] >> 16; }); }
  Lanes left(int bits) const { return each([&](int i) { return static_cast<u16>(lane[i]) << bits; }); }
  Lanes right(int bits) const { return each([&](int i) { return static_cast<u16>(lane[i]) >> bits; }); }
  Lanes sign_shift(int bits) const { return each([&](int i) { return lane[i] >> bits; }); }

  // The ones in the low byte less the ones in the high byte: centred binomial with k = 8, for random input.
  Lanes binomial() const {
    const Lanes twos = *this - (right(1) & all(0x5555));
    const Lanes fours = (twos & all(0x3333)) + (twos.right(2) & all(0x3333));
    const Lanes eights = (fours + fours.right(4)) & all(0x0F0F);
    return (eights & all(0x0F)) - eights.right(8);
  }
};

using Scalar = Lanes<1>;

}  // namespace veilface::newhope
