// The hot loop of an encrypted search: the sum over d of block[d] * probe[d].
//
// Everything here is ciphertext, which is public, so branches and indices may depend on it.
#pragma once

#include <memory>
#include <span>

#include "arithmetic.hpp"

namespace veilface::matching {

// A block, or a probe's rotations, laid out [group][d][2][kGroup] so that each sum reads one run of memory.
class Stack {
 public:
  // Throws std::invalid_argument unless the depth is 1 to kMaxDepth. Every row must then be put.
  Stack(const Arithmetic& arithmetic, std::size_t depth);
  // `words` is [d][2][coefficient]. Also throws std::invalid_argument unless every word is below the prime.
  Stack(const Arithmetic& arithmetic, std::span<const u64> words);

  // Threads may put different rows at once.
  void put(std::size_t row, const u64* ciphertext);

  const Arithmetic& arithmetic() const { return *arithmetic_; }
  std::size_t depth() const { return depth_; }
  const u64* group(std::size_t first_coefficient) const { return &words_[first_coefficient * depth_ * 2]; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(u64* words) const;
  };

  const Arithmetic* arithmetic_;
  std::size_t depth_;
  std::unique_ptr<u64[], Unmap> words_;
};

// For each probe and block, writes the three polynomials of the unrelinearised sum: [probe][block][3][coefficient].
// Every stack is read from memory once. A block uses a probe's first block.depth() rotations. Throws
// std::invalid_argument if a probe has fewer, if they are of different back ends, or if `sums` has another size.
void multiply_accumulate(std::span<const Stack* const> blocks, std::span<const Stack* const> probes,
                         std::span<u64> sums);

}  // namespace veilface::matching
