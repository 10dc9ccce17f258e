// The AVX2 back end: 16 polynomials at a time. Only this file is compiled for AVX2.
//
// Its types have internal linkage, and so has every template made from them. Keep it so, and use no
// standard container here, or the linker could hand an AVX2 copy to a CPU without AVX2.
#include <immintrin.h>

#include "scheme.hpp"

namespace veilface::newhope {
namespace {

struct Avx2 {
  struct W {
    __m256i x;

    template <class F>
    static W each(F value) {
      const auto at = [&](int i) { return static_cast<int>(value(i)); };
      return {_mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))};
    }
    friend W operator+(W a, W b) { return {_mm256_add_epi32(a.x, b.x)}; }
    friend W operator^(W a, W b) { return {_mm256_xor_si256(a.x, b.x)}; }
    template <int kBits>
    W rotated() const {
      if constexpr (kBits % 8 == 0) {  // Whole bytes move in one shuffle.
        constexpr int kFirst = kBits == 16 ? 0x01000302 : 0x02010003;
        return {_mm256_shuffle_epi8(x, each([](int i) { return kFirst + i % 4 * 0x04040404; }).x)};
      }
      return {_mm256_or_si256(_mm256_slli_epi32(x, kBits), _mm256_srli_epi32(x, 32 - kBits))};
    }
  };

  struct V {
    __m256i x;

    static V all(int value) { return {_mm256_set1_epi16(static_cast<i16>(value))}; }
    friend V operator+(V a, V b) { return {_mm256_add_epi16(a.x, b.x)}; }
    friend V operator-(V a, V b) { return {_mm256_sub_epi16(a.x, b.x)}; }
    friend V operator&(V a, V b) { return {_mm256_and_si256(a.x, b.x)}; }
    friend V operator|(V a, V b) { return {_mm256_or_si256(a.x, b.x)}; }
    friend V low(V a, V b) { return {_mm256_mullo_epi16(a.x, b.x)}; }
    friend V high(V a, V b) { return {_mm256_mulhi_epi16(a.x, b.x)}; }
    V left(int bits) const { return {_mm256_slli_epi16(x, bits)}; }
    V right(int bits) const { return {_mm256_srli_epi16(x, bits)}; }
    V sign_shift(int bits) const { return {_mm256_srai_epi16(x, bits)}; }

    // The table of ones in a nibble sits in a register, so the look-up touches no memory.
    V binomial() const {
      const __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
      const __m256i ones = _mm256_add_epi8(_mm256_shuffle_epi8(table, (*this & all(0x0F0F)).x),
                                           _mm256_shuffle_epi8(table, (right(4) & all(0x0F0F)).x));
      return {_mm256_maddubs_epi16(ones, all(0xFF01).x)};  // Times +1 and -1, summed in pairs.
    }
  };

  static V low_halves(W even, W odd) { return {_mm256_blend_epi16(even.x, _mm256_slli_epi32(odd.x, 16), 0xAA)}; }
  static V high_halves(W even, W odd) { return {_mm256_blend_epi16(_mm256_srli_epi32(even.x, 16), odd.x, 0xAA)}; }

  // These work on each 128-bit half by itself, so the upper half carries rows 8 to 15.
  static V zip_low(V a, V b) { return {_mm256_unpacklo_epi16(a.x, b.x)}; }
  static V zip_high(V a, V b) { return {_mm256_unpackhi_epi16(a.x, b.x)}; }

  static V load(const Byte* row, std::size_t stride) {
    return {_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(row + 8 * stride),
                                reinterpret_cast<const __m128i_u*>(row))};
  }
  static void store(V words, Byte* row, std::size_t stride) {
    _mm256_storeu2_m128i(reinterpret_cast<__m128i_u*>(row + 8 * stride), reinterpret_cast<__m128i_u*>(row), words.x);
  }
};

}  // namespace

constinit const Backend kAvx2 = Scheme<Avx2>::backend();

}  // namespace veilface::newhope
