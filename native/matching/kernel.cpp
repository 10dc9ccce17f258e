#include "kernel.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

#ifdef __x86_64__
// The same sums for an even depth, with each product split exactly into 2^51 * H + L by two fused multiply-adds.
// A product is under 2^102. Added to 2^103, whose last place is 2^51, it leaves H in the low bits of a double.
// What that rounded away is L, within 2^50 of zero. Added to 3 * 2^51, whose last place is 1, it leaves L likewise.
// The doubles' bits are summed as integers, and the constants' bits taken off at the end: 2^12 terms stay under 2^63.
__attribute__((target("avx2,fma"))) void accumulate_avx2(const u64* a, const u64* b, std::size_t depth, u64* sum) {
  constexpr double kHigh = 0x1p103, kLow = 0x3p51;
  const __m256d to_double = _mm256_set1_pd(0x1p52), high = _mm256_set1_pd(kHigh), both = _mm256_set1_pd(kHigh + kLow);
  __m256i highs[2] = {}, lows[2] = {};
  for (std::size_t word = 0; word < 2 * depth; word += 4) {
    const __m256d x = _mm256_or_pd(_mm256_loadu_pd(reinterpret_cast<const double*>(a + word)), to_double) - to_double;
    const __m256d y = _mm256_or_pd(_mm256_loadu_pd(reinterpret_cast<const double*>(b + word)), to_double) - to_double;
    // Straight, the lanes take turns at the first and the last polynomial. Crossed, all give the middle one.
    const __m256d factors[2] = {y, _mm256_permute_pd(y, 0b0101)};
    for (std::size_t crossed = 0; crossed < 2; ++crossed) {
      const __m256d rounded = _mm256_fmadd_pd(x, factors[crossed], high);
      const __m256d rest = _mm256_fmadd_pd(x, factors[crossed], both - rounded);
      highs[crossed] = _mm256_add_epi64(highs[crossed], _mm256_castpd_si256(rounded));
      lows[crossed] = _mm256_add_epi64(lows[crossed], _mm256_castpd_si256(rest));
    }
  }
  const auto h = std::bit_cast<std::array<u64, 8>>(highs), l = std::bit_cast<std::array<u64, 8>>(lows);
  const auto total = [&](u64 high_bits, u64 low_bits, u64 terms) {
    const auto rest = static_cast<std::int64_t>(low_bits - terms * std::bit_cast<u64>(kLow));
    return reduce((u128{high_bits - terms * std::bit_cast<u64>(kHigh)} << 51) + static_cast<u128>(rest));
  };
  sum[0] = total(h[0] + h[2], l[0] + l[2], depth);
  sum[kDegree] = total(h[4] + h[5] + h[6] + h[7], l[4] + l[5] + l[6] + l[7], 2 * depth);
  sum[2 * kDegree] = total(h[1] + h[3], l[1] + l[3], depth);
}
#endif

auto accumulator([[maybe_unused]] std::size_t depth) {
#ifdef __x86_64__
  if (depth % 2 == 0 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return accumulate_avx2;
#endif
  return accumulate;
}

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

Stack::Stack(std::span<const u64> words) : depth_(words.size() / (2 * kDegree)) {
  if (depth_ == 0 || depth_ > kMaxDepth || words.size() != depth_ * 2 * kDegree) {
    throw std::invalid_argument("a stack is 1 to 2048 whole ciphertexts");
  }
  words_ = {map_words(words.size_bytes()), Unmap{words.size_bytes()}};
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
      const auto add_up = accumulator(blocks[b]->depth());
      for (std::size_t p = 0; p < probes.size(); ++p) {
        u64* const sum = &sums[(p * blocks.size() + b) * 3 * kDegree];
        for (std::size_t c = first; c < first + kTile; ++c) {
          add_up(blocks[b]->run(c), probes[p]->run(c), blocks[b]->depth(), sum + c);
        }
      }
    }
  }
}

}  // namespace veilface::matching
