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
  //
  // A plaintext is c0 + c1 * s, and folding is linear. So the sender folds c0, and c1 * s is folded here. That needs no
  // key switch, and without the rest of c0, the holder of the key cannot get at the slots as they were before the fold.
  void decrypt(const u64* ciphertext, std::size_t polynomials, std::size_t folds, double scale, double* slots) const;

 private:
  const Arithmetic* arithmetic_;
  std::unique_ptr<Secret<Table>> key_ = std::make_unique<Secret<Table>>();
};

}  // namespace veilface::matching
