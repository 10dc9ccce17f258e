// A back end with its tables: CKKS's polynomials and slots, as SEAL has them.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <vector>

#include "routines.hpp"

namespace veilface::matching {

// In the transform's domain, unless it is said to hold coefficients.
using Polynomial = std::array<u64, kDegree>;

template <Prime kPrime>
constexpr u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent; exponent /= 2, base = static_cast<u64>(u128{base} * base % kPrime.value)) {
    if (exponent % 2) result = static_cast<u64>(u128{result} * base % kPrime.value);
  }
  return result;
}

// The steps of a rotation are 1, 2, 4, ... kSlots / 2.
inline constexpr std::size_t kSteps = std::countr_zero(kSlots);

template <Prime kPrime>
class Polynomials {
 public:
  explicit Polynomials(const RingRoutines& routines);

  void prepare(const u64* values, Table& out) const { routines_.prepare(values, out); }
  void forward(u64* words) const { routines_.forward(roots_, words); }
  void inverse(u64* words) const { routines_.inverse(inverse_roots_, words); }
  void multiply_add(const u64* x, const Table& factors, const u64* addend, u64* out) const {
    routines_.multiply_add(x, factors, addend, out);
  }

 private:
  RingRoutines routines_;
  Table roots_, inverse_roots_;
};

class Arithmetic {
 public:
  // Those of "portable", "avx2" and "avx512" that this CPU has, the fastest last.
  static std::vector<std::string_view> supported();
  // Throws std::invalid_argument for any other.
  static const Arithmetic& named(std::string_view backend);

  explicit Arithmetic(const Routines& routines);

  // Adds kSlots complex numbers, times `scale`, to a polynomial. False if one is NaN or they are so large that they
  // would wrap: the polynomial is then of no use. Nothing else depends on their values.
  [[nodiscard]] bool add_slots(const double* slots, double scale, u64* words) const;
  // The slots of a polynomial, which it overwrites, over `scale`. Its time does not depend on them.
  void read_slots(u64* words, double scale, double* slots) const;

  // Rotates a polynomial's slots by `step`, which is a power of two below kSlots. It moves only words, so it needs no
  // key.
  void rotate(const u64* words, std::size_t step, u64* out) const;
  // Adds its rotations by kSlots / 2, by kSlots / 4 and so on, `folds` of them. Throws std::invalid_argument
  // if that is more than kSteps.
  void fold(u64* words, std::size_t folds) const;

  const Polynomials<kQ> q;
  const Polynomials<kP> p;
  const SumRoutines sums;

 private:
  SlotRoutines slots_;
  Table roots_, inverse_roots_;
  std::array<std::uint16_t, kDegree> positions_;
  // For each step, where each word of a rotated polynomial comes from.
  std::array<std::uint16_t, kDegree> sources_[kSteps];
};

// Adds one polynomial to another, modulo the first prime.
void add(const u64* addend, u64* words);

// Throws std::invalid_argument unless every word is below the prime.
void require_reduced(const u64* words, std::size_t count, Prime prime = kQ);

}  // namespace veilface::matching
