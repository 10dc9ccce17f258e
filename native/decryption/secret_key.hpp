// CKKS decryption, for keyvault alone: a transform modulo the prime, and one over the complex numbers.
//
// No branch or index depends on the key or on a slot, and every copy that is made of either is wiped.
#pragma once

#include <memory>

#include "arithmetic.hpp"
#include "wipe.hpp"

namespace veilface::matching {

class SecretKey {
 public:
  // kDegree words below the first prime, as SEAL keeps them. Others give garbage, as a wrong key does.
  SecretKey(const Arithmetic& arithmetic, const u64* words);

  // Writes kSlots complex numbers. Throws std::invalid_argument unless the ciphertext has two or three polynomials,
  // with every word below the prime.
  void decrypt(const u64* ciphertext, std::size_t polynomials, double scale, double* slots) const;

 private:
  const Arithmetic* arithmetic_;
  std::unique_ptr<Secret<Table>> key_ = std::make_unique<Secret<Table>>();
};

}  // namespace veilface::matching
