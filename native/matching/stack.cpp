#include "stack.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <stdexcept>

namespace veilface::matching {
namespace {

// Straight from the system, so that it goes straight back, and in huge pages, which a search reads faster.
u64* map_words(std::size_t bytes) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<u64*>(memory);
}

}  // namespace

void Stack::Unmap::operator()(u64* words) const { munmap(words, bytes); }

Stack::Stack(const Arithmetic& arithmetic, std::size_t depth) : arithmetic_(&arithmetic), depth_(depth) {
  if (depth == 0 || depth > kMaxDepth) throw std::invalid_argument("a stack is 1 to 512 ciphertexts");
  const std::size_t bytes = depth * 2 * sizeof(Polynomial);
  words_ = {map_words(bytes), Unmap{bytes}};
}

Stack::Stack(const Arithmetic& arithmetic, std::span<const u64> words)
    : Stack(arithmetic, words.size() / (2 * kDegree)) {
  if (words.size() != depth_ * 2 * kDegree) throw std::invalid_argument("a stack is whole ciphertexts");
  require_reduced(words.data(), words.size());
  for (std::size_t row = 0; row < depth_; ++row) put(row, &words[row * 2 * kDegree]);
}

void Stack::put(std::size_t row, const u64* ciphertext) {
  for (const std::size_t half : {0u, 1u}) {
    arithmetic_->sums.store(ciphertext + half * kDegree, depth_ * 2 * kGroup, &words_[(2 * row + half) * kGroup]);
  }
}

void multiply_accumulate(std::span<const Stack* const> blocks, std::span<const Stack* const> probes,
                         std::span<u64> sums) {
  if (sums.size() != probes.size() * blocks.size() * 3 * kDegree) throw std::invalid_argument("wrong size of output");
  for (const Stack* block : blocks) {
    for (const Stack* probe : probes) {
      if (!block || !probe || probe->depth() < block->depth()) {
        throw std::invalid_argument("the probe has too few rotations for this block");
      }
      if (&probe->arithmetic() != &block->arithmetic()) throw std::invalid_argument("the back ends differ");
    }
  }
  // A probe's rotations are as large as a block. A tile of them all, 256 KB at depth 128, stays in the cache.
  const std::size_t tile = std::max(kGroup, 128 / std::bit_ceil(probes.size()));
  for (std::size_t first = 0; first < kDegree; first += tile) {
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      const Stack& block = *blocks[b];
      const u64* const next_tile =
          b + 1 < blocks.size() ? blocks[b + 1]->group(first) : blocks[0]->group((first + tile) % kDegree);
      for (std::size_t c = first; c < first + tile; c += kGroup) {
        const u64* const ahead = c + kGroup < first + tile ? block.group(c + kGroup) : next_tile;
        for (std::size_t p = 0; p < probes.size(); ++p) {
          u64* const sum = &sums[(p * blocks.size() + b) * 3 * kDegree + c];
          block.arithmetic().sums.accumulate(block.group(c), probes[p]->group(c), block.depth(), ahead, sum);
        }
      }
    }
  }
}

}  // namespace veilface::matching
