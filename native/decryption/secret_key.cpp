#include "secret_key.hpp"

#include <stdexcept>

namespace veilface::matching {

SecretKey::SecretKey(const Arithmetic& arithmetic, const u64* words) : arithmetic_(&arithmetic) {
  arithmetic.q.prepare(words, *key_);
}

void SecretKey::decrypt(const u64* ciphertext, std::size_t polynomials, std::size_t folds, double scale,
                        double* slots) const {
  if (polynomials != 2 && polynomials != 3) throw std::invalid_argument("a ciphertext has two or three polynomials");
  require_reduced(ciphertext, polynomials * kDegree);
  static constexpr Polynomial kZero{};
  Secret<Polynomial> plain;
  const u64* keyed = ciphertext + kDegree;
  if (polynomials == 3) arithmetic_->q.multiply_add(keyed + kDegree, *key_, keyed, plain.data()), keyed = plain.data();
  arithmetic_->q.multiply_add(keyed, *key_, kZero.data(), plain.data());
  arithmetic_->fold(plain.data(), folds);
  add(ciphertext, plain.data());
  arithmetic_->read_slots(plain.data(), scale, slots);
}

}  // namespace veilface::matching
