// The hot loop of an encrypted search: the sum over d of block[d] * probe[d].
//
// Everything here is ciphertext, which is public, so branches and indices may depend on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace veilface::matching {

inline constexpr std::size_t kDegree = 4096;
inline constexpr std::size_t kMaxDepth = 2048;
// The first prime of SEAL's CoeffModulus::Create(4096, {51, 58}): 2^51 - 2^17 + 1.
inline constexpr std::uint64_t kModulus = (std::uint64_t{1} << 51) - (std::uint64_t{1} << 17) + 1;

// A block, or a probe's rotations, laid out [coefficient][d][2] so that each sum reads one run of memory.
class Stack {
 public:
  // `words` is [d][2][coefficient], in NTT form. Throws std::invalid_argument unless there are
  // 1 to kMaxDepth ciphertexts and every word is in [0, kModulus).
  explicit Stack(std::span<const std::uint64_t> words);

  std::size_t depth() const { return depth_; }
  const std::uint64_t* run(std::size_t coefficient) const { return &words_[coefficient * depth_ * 2]; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::uint64_t* words) const;
  };

  std::size_t depth_;
  std::unique_ptr<std::uint64_t[], Unmap> words_;
};

// For each probe and block, writes the three polynomials of the unrelinearised sum:
// [probe][block][3][coefficient], each word in [0, kModulus). Every stack is read from memory once.
// A block uses a probe's first block.depth() rotations. Throws std::invalid_argument if a probe has fewer,
// or if `sums` has another size.
void multiply_accumulate(std::span<const Stack* const> blocks, std::span<const Stack* const> probes,
                         std::span<std::uint64_t> sums);

}  // namespace veilface::matching
