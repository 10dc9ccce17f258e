// The back end for any CPU.
#pragma once

#include "backend.hpp"
#include "lanes.hpp"

namespace veilface::newhope {

struct Portable {
  static constexpr int kLanes = 8;
  using V = Lanes<kLanes>;
  using W = Words<kLanes / 2>;

  static V low_halves(W even, W odd) { return V::each([&](int i) { return (i % 2 ? odd : even).lane[i / 2]; }); }
  static V high_halves(W even, W odd) { return V::each([&](int i) { return (i % 2 ? odd : even).lane[i / 2] >> 16; }); }

  static void load(const Byte* row, std::size_t stride, V* words) {
    for (int i = 0; i < kLanes; ++i, row += stride) {
      for (int w = 0; w < 8; ++w) words[w].lane[i] = static_cast<i16>(row[2 * w] | row[2 * w + 1] << 8);
    }
  }

  static void store(const V* words, Byte* row, std::size_t stride) {
    for (int i = 0; i < kLanes; ++i, row += stride) {
      for (int w = 0; w < 8; ++w) {
        const i16 word = words[w].lane[i];
        row[2 * w] = static_cast<Byte>(word);
        row[2 * w + 1] = static_cast<Byte>(word >> 8);
      }
    }
  }
};

}  // namespace veilface::newhope
