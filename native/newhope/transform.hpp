// The negacyclic number-theoretic transform on a CPU. Each lane holds another polynomial, so no layer shuffles.
//
// Cooley-Tukey forward and Gentleman-Sande back need no bit reversal. Position p of a transform holds the
// polynomial's value at psi^(2 * reversed(p) + 1), where psi is the ring's root.
#pragma once

#include "scalar.hpp"
#include "twiddles.hpp"

namespace veilface::newhope {

// Layers `first` to `first + kLayers - 1` on values held in registers; the inverse takes them in reverse.
//
// Forward, only the half that the first layer adds to is reduced. The bounds after each layer are then
// 6160 + 9225 = 15385, then 15385 * 1.094 + 6145 = 22977, then 31282, which still fits in 16 bits.
template <bool kForward, int kLayers, class V>
inline void pass(V* data, int log_n, int first) {
  constexpr int kSize = 1 << kLayers;
  const int stride = 1 << (log_n - first - kLayers);
  for (int block = 0; block < 1 << first; ++block, data += kSize * stride) {
    Factor twiddles[kSize];
    for (int layer = 0; layer < kLayers; ++layer) {
      const Factor* table = (kForward ? kTwiddles.forward : kTwiddles.inverse) + (((1 << first) + block) << layer);
      for (int i = 0; i < 1 << layer; ++i) twiddles[(1 << layer) + i] = table[i];
    }
    for (int offset = 0; offset < stride; ++offset) {
      V x[kSize];
#pragma GCC unroll 8
      for (int i = 0; i < kSize; ++i) {
        x[i] = kForward && i < kSize / 2 ? reduce(data[offset + i * stride]) : data[offset + i * stride];
      }
#pragma GCC unroll 3
      for (int step = 0; step < kLayers; ++step) {
        const int layer = kForward ? step : kLayers - 1 - step;
        const int gap = kSize >> (layer + 1);
#pragma GCC unroll 4
        for (int pair = 0; pair < kSize / 2; ++pair) {
          const int i = pair / gap * 2 * gap + pair % gap;
          const Factor twiddle = twiddles[(1 << layer) + pair / gap];
          kForward ? forward_butterfly(x[i], x[i + gap], twiddle) : inverse_butterfly(x[i], x[i + gap], twiddle);
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kSize; ++i) data[offset + i * stride] = x[i];
    }
  }
}

// log_n is 9, 10 or 11. In: any. Out: within 31282.
template <class V>
void forward(V* data, int log_n) {
  if (log_n == 10) pass<true, 1>(data, log_n, 0);
  if (log_n == 11) pass<true, 2>(data, log_n, 0);
  for (int first = log_n - 9; first < log_n; first += 3) pass<true, 3>(data, log_n, first);
}

// In: within 2^14 - 1. Out: n times the inverse, within kProductBound.
// Every inverse follows a multiplication, so the 1/n goes into that multiplier, and costs nothing.
template <class V>
void inverse(V* data, int log_n) {
  for (int first = log_n - 3; first >= log_n - 9; first -= 3) pass<false, 3>(data, log_n, first);
  if (log_n == 10) pass<false, 1>(data, log_n, 0);
  if (log_n == 11) pass<false, 2>(data, log_n, 0);
}

// The multiplier `value * scale`. The value may be secret; the scale may not.
static inline Factor prepare(Scalar value, int scale) {
  const Scalar prepared = reduce(multiply(value, constant(scale * ((1 << 16) % kQ) % kQ)));
  return {prepared.x, low(prepared, Scalar::all(kQInverse)).x};
}

constexpr int one_over_n(int log_n) { return kQ - ((kQ - 1) >> log_n); }

}  // namespace veilface::newhope
