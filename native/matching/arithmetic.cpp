#include "arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "wipe.hpp"

namespace veilface::matching {
namespace {

constexpr u64 kOrder = 2 * kDegree;

std::uint16_t reversed(std::size_t index) {
  std::size_t result = 0;
  for (std::size_t bit = 1; bit < kDegree; bit *= 2) result = 2 * result + ((index & bit) != 0);
  return static_cast<std::uint16_t>(result);
}

// The power of the root that belongs at this entry of a table: see transform.hpp.
std::size_t exponent_at(std::size_t entry) {
  const std::size_t layer = std::bit_floor(entry), m = layer / 2;
  const bool is_second = entry > 1 && std::countr_zero(layer) % 2 == 1;
  return reversed(is_second ? layer + 2 * (entry % m) + (entry - layer) / m : entry);
}

// SEAL takes the least root of order 2 * kDegree.
template <Prime kPrime>
u64 least_root() {
  u64 root = 1;
  for (u64 base = 2; power<kPrime>(root, kDegree) != kPrime.value - 1; ++base) {
    root = power<kPrime>(base, (kPrime.value - 1) / kOrder);
  }
  const u64 square = power<kPrime>(root, 2);
  u64 least = root;
  for (std::size_t i = 0; i < kDegree; ++i) least = std::min(least, root = reduce<kPrime>(u128{root} * square));
  return least;
}

template <Prime kPrime>
Polynomial table_of_powers(u64 root) {
  Polynomial powers{1}, table;
  for (std::size_t i = 1; i < kDegree; ++i) powers[i] = reduce<kPrime>(u128{powers[i - 1]} * root);
  for (std::size_t i = 0; i < kDegree; ++i) table[i] = powers[exponent_at(i)];
  return table;
}

// As in avx2.cpp: between a whole number within 2^51 of zero and a double, with no instruction whose time might vary.
constexpr double kRound = 0x3p51;
constexpr u64 kRoundBits = std::bit_cast<u64>(kRound);

u64 plus_prime_if_negative(u64 x) { return x + (-(x >> 63) & kQ.value); }

// Where the transform has a polynomial's value at the root's `exponent`th power, which is odd.
std::uint16_t position_of(u64 exponent) { return reversed(exponent % kOrder / 2); }

}  // namespace

template <Prime kPrime>
Polynomials<kPrime>::Polynomials(const RingRoutines& routines) : routines_(routines) {
  const u64 root = least_root<kPrime>();
  prepare(table_of_powers<kPrime>(root).data(), roots_);
  Polynomial inverses = table_of_powers<kPrime>(power<kPrime>(root, kOrder - 1));
  inverses[0] = power<kPrime>(kDegree, kPrime.value - 2);
  prepare(inverses.data(), inverse_roots_);
}

template class Polynomials<kQ>;
template class Polynomials<kP>;

std::vector<std::string_view> Arithmetic::supported() {
  std::vector<std::string_view> names{"portable"};
#ifdef VEILFACE_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    names.push_back("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512ifma")) names.push_back("avx512");
  }
#endif
  return names;
}

const Arithmetic& Arithmetic::named(std::string_view backend) {
  if (std::ranges::count(supported(), backend) == 0) throw std::invalid_argument("this CPU has no such back end");
#ifdef VEILFACE_X86
  if (backend == "avx2") {
    static const Arithmetic avx2(kAvx2);
    return avx2;
  }
  if (backend == "avx512") {
    static const Arithmetic avx512({kAvx2.q, kAvx2.p, kAvx2.slots, kAvx512Sums});
    return avx512;
  }
#endif
  static const Arithmetic portable(kPortable);
  return portable;
}

Arithmetic::Arithmetic(const Routines& routines)
    : q(routines.q), p(routines.p), sums(routines.sums), slots_(routines.slots) {
  for (std::size_t i = 0; i < kDegree; ++i) {
    const double angle = std::numbers::pi * static_cast<double>(exponent_at(i)) / kDegree;
    roots_.first[i] = inverse_roots_.first[i] = std::bit_cast<u64>(std::cos(angle));
    roots_.second[i] = std::bit_cast<u64>(std::sin(angle));
    inverse_roots_.second[i] = std::bit_cast<u64>(-std::sin(angle));
  }
  // Slot s is the value at the root's 3^s-th power.
  for (u64 slot = 0, exponent = 1; slot < kSlots; ++slot, exponent = exponent * 3 % kOrder) {
    positions_[slot] = position_of(exponent), positions_[kSlots + slot] = position_of(kOrder - exponent);
  }
  // So a rotation by one step puts X^3 for X, and each further step is twice the one before.
  for (u64 odd = 1; odd < kOrder; odd += 2) sources_[0][position_of(odd)] = position_of(3 * odd);
  for (std::size_t k = 1; k < kSteps; ++k) {
    const auto& half = sources_[k - 1];
    std::ranges::transform(half, sources_[k].begin(), [&](std::uint16_t source) { return half[source]; });
  }
}

void Arithmetic::rotate(const u64* words, std::size_t step, u64* out) const {
  for (const std::uint16_t source : sources_[std::countr_zero(step)]) *out++ = words[source];
}

void Arithmetic::fold(u64* words, std::size_t folds) const {
  if (folds > kSteps) throw std::invalid_argument("there are too many folds");
  for (; folds > 0; --folds) {
    Secret<Polynomial> rotated;
    rotate(words, kSlots >> folds, rotated.data());
    add(rotated.data(), words);
  }
}

bool Arithmetic::add_slots(const double* slots, double scale, u64* words) const {
  Secret<std::array<double, kDegree>> coefficients;
  Secret<Polynomial> plain;
  slots_.interpolate(inverse_roots_, positions_.data(), slots, coefficients.data());
  constexpr u64 kBound = u64{1} << 50;
  u64 beyond = 0;
  for (std::size_t i = 0; i < kDegree; ++i) {
    const u64 whole = std::bit_cast<u64>(coefficients[i] * (scale / kDegree) + kRound) - kRoundBits;
    beyond |= (whole + kBound) >> 51;
    plain[i] = plus_prime_if_negative(whole) & (2 * kBound - 1);
  }
  q.forward(plain.data());
  add(plain.data(), words);
  return beyond == 0;
}

void Arithmetic::read_slots(u64* words, double scale, double* slots) const {
  Secret<std::array<double, kDegree>> coefficients;
  q.inverse(words);
  const double over_scale = 1 / scale;
  for (std::size_t i = 0; i < kDegree; ++i) {
    const u64 centred = words[i] - (-((kQ.value / 2 - words[i]) >> 63) & kQ.value);
    coefficients[i] = (std::bit_cast<double>(centred + kRoundBits) - kRound) * over_scale;
  }
  slots_.evaluate(roots_, positions_.data(), coefficients.data(), slots);
}

void add(const u64* addend, u64* words) {
  for (std::size_t i = 0; i < kDegree; ++i) words[i] = plus_prime_if_negative(words[i] + addend[i] - kQ.value);
}

void require_reduced(const u64* words, std::size_t count, Prime prime) {
  u64 signs = 0;
  for (std::size_t i = 0; i < count; ++i) signs |= words[i] | (prime.value - 1 - words[i]);
  if (signs >> 63) throw std::invalid_argument("a word is not below the modulus");
}

}  // namespace veilface::matching
