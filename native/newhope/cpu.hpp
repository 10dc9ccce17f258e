// The lattice scheme on any number of polynomials, spread over threads.
#pragma once

#include <span>
#include <string_view>

#include "backend.hpp"
#include "crew.hpp"

namespace veilface::newhope {

// Throws std::invalid_argument unless n is 512, 1024 or 2048, and k is 8 or 16.
Ring make_ring(std::size_t n, int k);

// From the transform of a public uniform `a`, with noise from `stream`: s', and b' = a' * s' + e'. All in [0, q).
void generate(Ring ring, const u16* a, const Stream& stream, u16* s, u16* b);

// The multipliers of a key's polynomial, with 1/n in them if an inverse transform follows.
void prepare_key(Ring ring, const u16* values, bool before_inverse, Factor* out);

class Cpu {
 public:
  static bool supports(std::string_view backend);

  // `backend` is "portable" or "avx2". Throws std::invalid_argument unless this CPU supports it.
  Cpu(std::string_view backend, std::size_t threads);

  // Each array has a row for each polynomial.
  void encrypt(Ring, PublicKey, const Byte* messages, std::span<const Stream>, Byte* ciphertexts) const;
  void decrypt(Ring, const Factor* s, std::size_t count, const Byte* ciphertexts, Byte* messages) const;
  // Encrypts again and compares, in constant time. A difference is zero only where every byte agreed.
  void compare(Ring, PublicKey, const Byte* messages, std::span<const Stream>, const Byte* ciphertexts,
               u32* differences) const;

 private:
  const Backend* backend_;
  mutable Crew crew_;
};

}  // namespace veilface::newhope
