// Arithmetic modulo q = 12289, written once for every back end.
//
// V is any number of signed 16-bit lanes, with wrapping + and -. Nothing here branches on, divides by or
// indexes with a value. NVRTC compiles this file too, so it uses no standard header.
#pragma once

namespace veilface::newhope {

using i16 = short;
using u16 = unsigned short;
using u32 = unsigned;

constexpr i16 kQ = 12289;
constexpr i16 kHalfQ = kQ / 2;
constexpr i16 kQInverse = -12287;  // q^-1 mod 2^16
constexpr i16 kBarrett = 5461;     // round(2^26 / q)

constexpr int kReducedBound = 6160;  // q/2, plus the q/2^10 that `reduce` truncates, rounded up
constexpr int kProductBound = 9225;  // 2^15 * kReducedBound / 2^16 + q/2, rounded up

// A multiplier c, prepared for Montgomery multiplication.
struct alignas(4) Factor {
  i16 value;    // c * 2^16 mod q, within kReducedBound
  i16 twisted;  // value * q^-1 mod 2^16
};

// In: any. Out: congruent, within kReducedBound.
template <class V>
inline V reduce(V a) {
  const V quotient = (high(a, V::all(kBarrett)) + V::all(1 << 9)).sign_shift(10);
  return a - low(quotient, V::all(kQ));
}

// In: any. Out: in [0, q).
template <class V>
inline V canonical(V a) {
  const V centred = reduce(a);
  return centred + (centred.sign_shift(15) & V::all(kQ));
}

// In: any. Out: a * c, within 0.094 |a| + 6145, so always within kProductBound.
template <class V>
inline V multiply(V a, Factor c) {
  return high(a, V::all(c.value)) - high(low(a, V::all(c.twisted)), V::all(kQ));
}

// Cooley-Tukey. Each output grows over `a` by the bound of the product.
template <class V>
inline void forward_butterfly(V& a, V& b, Factor twiddle) {
  const V product = multiply(b, twiddle);
  b = a - product;
  a = a + product;
}

// Gentleman-Sande. In: within 2^14 - 1. Out: within kProductBound.
template <class V>
inline void inverse_butterfly(V& a, V& b, Factor twiddle) {
  const V difference = a - b;
  a = reduce(a + b);
  b = multiply(difference, twiddle);
}

// The ones in the low byte less the ones in the high byte: centred binomial with k = 8, for random input.
template <class V>
inline V binomial_by_halving(V word) {
  const V twos = word - (word.right(1) & V::all(0x5555));
  const V fours = (twos & V::all(0x3333)) + (twos.right(2) & V::all(0x3333));
  const V eights = (fours + fours.right(4)) & V::all(0x0F0F);
  return (eights & V::all(0x0F)) - eights.right(8);
}

// floor(q/2) where bit `position` of `word` is set, and otherwise 0.
template <class V>
inline V encode_bit(V word, int position) {
  return word.left(15 - position).sign_shift(15) & V::all(kHalfQ);
}

// In: any. Out: 1 where it lies in [q/4, 3q/4], that is from 3073 to 9216, and otherwise 0.
template <class V>
inline V decode_bit(V a) {
  const V value = canonical(a);
  return ((V::all(kQ / 4) - value) & (value - V::all(3 * kQ / 4 + 1))).right(15);
}

// Eight values in [0, 2^14) to seven words, and back. Both may work in place.
template <class V>
inline void pack(const V* values, V* words) {
  for (int i = 0; i < 7; ++i) words[i] = values[i].right(2 * i) | values[i + 1].left(14 - 2 * i);
}

template <class V>
inline void unpack(const V* words, V* values) {
  values[7] = words[6].right(2);
  for (int i = 6; i > 0; --i) values[i] = (words[i - 1].right(16 - 2 * i) | words[i].left(2 * i)) & V::all(0x3FFF);
  values[0] = words[0] & V::all(0x3FFF);
}

}  // namespace veilface::newhope
