// What a CPU back end provides: the lattice scheme on one group of polynomials, one in each lane.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "sampler.hpp"

namespace veilface::newhope {

static_assert(std::endian::native == std::endian::little, "words are read from bytes as they lie");

using Byte = std::uint8_t;

struct Ring {
  int log_n;  // 9, 10 or 11
  int k;      // 8 or 16

  constexpr int n() const { return 1 << log_n; }
  // One bit a coefficient in, and two polynomials of 14 bits a coefficient out.
  constexpr std::size_t message_bytes() const { return std::size_t{1} << (log_n - 3); }
  constexpr std::size_t ciphertext_bytes() const { return 28 * message_bytes(); }
};

// In the transform's domain. `b` and `s` include the inverse transform's 1/n.
struct PublicKey {
  const Factor* a;
  const Factor* b;
};

struct Backend {
  std::size_t lanes;
  // Each array has `lanes` rows. `scratch` has room for two polynomials of `lanes`, aligned to 32 bytes.
  void (*encrypt)(Ring, PublicKey, const Byte* messages, const Stream*, Byte* ciphertexts, void* scratch);
  void (*decrypt)(Ring, const Factor* s, const Byte* ciphertexts, Byte* messages, void* scratch);
};

extern const Backend kPortable;
#ifdef VEILFACE_AVX2
extern const Backend kAvx2;
#endif

}  // namespace veilface::newhope
