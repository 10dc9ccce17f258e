// A polynomial's noise. Every back end must draw the same, so that one can check what another sealed.
//
// Each polynomial has a ChaCha20 stream (RFC 8439) of its own, read as 16-bit words. A word gives one
// centred binomial sample with k = 8, and two in a row are added for k = 16. The stream holds e1, then e2,
// then e3. NVRTC compiles this file too, so it uses no standard header.
#pragma once

#include "field.hpp"

namespace veilface::newhope {

struct Stream {
  u32 key[8];
  u32 nonce;  // The first word of ChaCha20's nonce; the others are 0.
};

template <class W>
inline void quarter_round(W& a, W& b, W& c, W& d) {
  a = a + b, d = (d ^ a).template rotated<16>();
  c = c + d, b = (b ^ c).template rotated<12>();
  a = a + b, d = (d ^ a).template rotated<8>();
  c = c + d, b = (b ^ c).template rotated<7>();
}

// W is any number of unsigned 32-bit lanes. Lane i follows streams[i].
template <class W>
class Keystream {
 public:
  explicit Keystream(const Stream* streams) {
    const u32 constants[4] = {0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};  // "expand 32-byte k"
    for (int w = 0; w < 4; ++w) start_[w] = W::each([&](int) { return constants[w]; });
    for (int w = 0; w < 8; ++w) start_[4 + w] = W::each([&](int i) { return streams[i].key[w]; });
    start_[13] = W::each([&](int i) { return streams[i].nonce; });
    start_[12] = start_[14] = start_[15] = W::each([](int) { return 0u; });
  }

  void block(u32 counter, W* out) {
    start_[12] = W::each([&](int) { return counter; });
    W x[16];
    for (int w = 0; w < 16; ++w) x[w] = start_[w];
    for (int round = 0; round < 20; round += 2) {
      quarter_round(x[0], x[4], x[8], x[12]);
      quarter_round(x[1], x[5], x[9], x[13]);
      quarter_round(x[2], x[6], x[10], x[14]);
      quarter_round(x[3], x[7], x[11], x[15]);
      quarter_round(x[0], x[5], x[10], x[15]);
      quarter_round(x[1], x[6], x[11], x[12]);
      quarter_round(x[2], x[7], x[8], x[13]);
      quarter_round(x[3], x[4], x[9], x[14]);
    }
    for (int w = 0; w < 16; ++w) out[w] = x[w] + start_[w];
  }

 private:
  W start_[16];
};

// How many coefficients one 64-byte block gives, for k = 8 or 16.
constexpr int samples_per_block(int k) { return 256 / k; }

// Writes what the 32-bit word number `w` of a block gives, from its two halves. Out: within k.
template <class V>
inline void sample_word(int k, int w, V low_half, V high_half, V* out) {
  if (k == 8) {
    out[2 * w] = low_half.binomial();
    out[2 * w + 1] = high_half.binomial();
  } else {
    out[w] = low_half.binomial() + high_half.binomial();
  }
}

}  // namespace veilface::newhope
