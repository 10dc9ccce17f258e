#include "kernel.hpp"

#include <algorithm>
#include <stdexcept>

namespace veilface::matching {
namespace {

using u64 = std::uint64_t;
using u128 = unsigned __int128;

// In: x < 2^115. Out: x mod kModulus.
// 2^51 = 2^17 - 1 (mod kModulus), so each fold trades 51 high bits for 17.
u64 reduce(u128 x) {
  constexpr u64 kLow = (u64{1} << 51) - 1;
  constexpr u64 kFold = (u64{1} << 51) - kModulus;
  const u128 once = u128{static_cast<u64>(x >> 51)} * kFold + (static_cast<u64>(x) & kLow);  // < 2^82
  const u64 twice = static_cast<u64>(once >> 51) * kFold + (static_cast<u64>(once) & kLow);  // < 2^51 + 2^48
  return twice >= kModulus ? twice - kModulus : twice;
}

// One coefficient, by Karatsuba, reduced once at the end. The largest term is (2 * 2^51)^2 = 2^104,
// and kMaxDepth = 2^11 of them stay under 2^115.
void accumulate(const u64* a, const u64* b, std::size_t depth, u64* sum) {
  u128 low = 0, high = 0, both = 0;
  for (std::size_t d = 0; d < depth; ++d, a += 2, b += 2) {
    low += u128{a[0]} * b[0];
    high += u128{a[1]} * b[1];
    both += u128{a[0] + a[1]} * (b[0] + b[1]);
  }
  sum[0] = reduce(low);
  sum[kDegree] = reduce(both - low - high);
  sum[2 * kDegree] = reduce(high);
}

}  // namespace

Stack::Stack(std::span<const u64> words) : depth_(words.size() / (2 * kDegree)) {
  if (depth_ == 0 || depth_ > kMaxDepth || words.size() != depth_ * 2 * kDegree) {
    throw std::invalid_argument("a stack is 1 to 2048 whole ciphertexts");
  }
  words_ = std::make_unique_for_overwrite<u64[]>(words.size());
  const std::size_t rows = 2 * depth_;
  // A cache line of each row at a time: rows are 32 KB apart, so they all compete for one cache set.
  constexpr std::size_t kLine = 8;
  u64 largest = 0;
  for (std::size_t first = 0; first < kDegree; first += kLine) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t c = first; c < first + kLine; ++c) {
        const u64 word = words[row * kDegree + c];
        largest = std::max(largest, word);
        words_[c * rows + row] = word;
      }
    }
  }
  if (largest >= kModulus) throw std::invalid_argument("a word is not below the modulus");
}

void multiply_accumulate(std::span<const Stack* const> blocks, std::span<const Stack* const> probes,
                         std::span<u64> sums) {
  if (sums.size() != probes.size() * blocks.size() * 3 * kDegree) throw std::invalid_argument("wrong size of output");
  for (const Stack* block : blocks) {
    for (const Stack* probe : probes) {
      if (!block || !probe || probe->depth() < block->depth()) {
        throw std::invalid_argument("the probe has too few rotations for this block");
      }
    }
  }
  // A probe's rotations are as large as a block. A tile of each, 64 KB at depth 128, stays in the cache.
  constexpr std::size_t kTile = 32;
  for (std::size_t first = 0; first < kDegree; first += kTile) {
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      for (std::size_t p = 0; p < probes.size(); ++p) {
        u64* const sum = &sums[(p * blocks.size() + b) * 3 * kDegree];
        for (std::size_t c = first; c < first + kTile; ++c) {
          accumulate(blocks[b]->run(c), probes[p]->run(c), blocks[b]->depth(), sum + c);
        }
      }
    }
  }
}

}  // namespace veilface::matching
