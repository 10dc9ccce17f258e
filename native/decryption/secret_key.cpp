#include "secret_key.hpp"

#include <stdexcept>

namespace veilface::matching {

SecretKey::SecretKey(const Arithmetic& arithmetic, const u64* words) : arithmetic_(&arithmetic) {
  arithmetic.q.prepare(words, *key_);
}

void SecretKey::decrypt(const u64* ciphertext, std::size_t polynomials, double scale, double* slots) const {
  if (polynomials != 2 && polynomials != 3) throw std::invalid_argument("a ciphertext has two or three polynomials");
  require_reduced(ciphertext, polynomials * kDegree);
  Secret<Polynomial> plain;
  const u64* so_far = ciphertext + (polynomials - 1) * kDegree;
  for (std::size_t next = polynomials - 1; next-- > 0; so_far = plain.data()) {  // Horner's rule.
    arithmetic_->q.multiply_add(so_far, *key_, ciphertext + next * kDegree, plain.data());
  }
  arithmetic_->read_slots(plain.data(), scale, slots);
}

}  // namespace veilface::matching
