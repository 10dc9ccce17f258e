// One transform of length kDegree, for integers modulo a prime and for complex numbers, on any number of lanes.
//
// A field F has a vector V of kLanes values, which is 1 or 4, and a Factor that multiplies one. `all` gives one entry
// of a table in every lane, and `each` gives neighbouring entries. Its butterflies keep their own values in range.
//
// Each pass does two layers. With m groups in a pass, group g has its first layer's root at m + g, and its second
// layer's two at 2m + g and 3m + g.
#pragma once

#include <cstring>

#include "routines.hpp"
#include "wipe.hpp"

namespace veilface::matching {
namespace {

template <class F, bool kForward>
struct Transform {
  using V = typename F::V;
  using Factor = typename F::Factor;

  [[gnu::always_inline]] static void quad(V& a, V& b, V& c, V& d, Factor outer, Factor left, Factor right) {
    if constexpr (kForward) {
      F::template forward<true>(a, c, outer), F::template forward<true>(b, d, outer);
      F::template forward<false>(a, b, left), F::template forward<false>(c, d, right);
    } else {
      F::template inverse<false>(a, b, left), F::template inverse<false>(c, d, right);
      F::template inverse<true>(a, c, outer), F::template inverse<true>(b, d, outer);
    }
  }

  static void pass(const Table& roots, std::size_t m, V* x) {
    const std::size_t quarter = kDegree / (4 * m * F::kLanes);
    if constexpr (F::kLanes == 4) {
      // In the last pass a group is one vector, so four groups are turned on their side.
      for (std::size_t g = 0; quarter == 0 && g < m; g += 4) {
        V a = x[g], b = x[g + 1], c = x[g + 2], d = x[g + 3];
        F::transpose(a, b, c, d);
        quad(a, b, c, d, F::each(roots, m + g), F::each(roots, 2 * m + g), F::each(roots, 3 * m + g));
        F::transpose(a, b, c, d);
        x[g] = a, x[g + 1] = b, x[g + 2] = c, x[g + 3] = d;
      }
    }
    for (std::size_t g = 0; quarter != 0 && g < m; ++g) {
      const Factor outer = F::all(roots, m + g), left = F::all(roots, 2 * m + g), right = F::all(roots, 3 * m + g);
      for (V *at = x + 4 * quarter * g, *end = at + quarter; at < end; ++at) {
        V a = at[0], b = at[quarter], c = at[2 * quarter], d = at[3 * quarter];
        quad(a, b, c, d, outer, left, right);
        at[0] = a, at[quarter] = b, at[2 * quarter] = c, at[3 * quarter] = d;
      }
    }
  }

  static void run(const Table& roots, V* x) {
    for (std::size_t m = 1; m < kDegree; m *= 4) pass(roots, kForward ? m : kDegree / (4 * m), x);
  }
};

template <class F>
struct Values {
  static constexpr std::size_t kCount = kDegree / F::kLanes;
  typename F::V x[kCount];
};

template <class V>
V read(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
void write(V value, void* to) {
  std::memcpy(to, &value, sizeof(V));
}

// Such a field also has `prepare` for one entry of a table, `times`, and `load` and `store` for words.
template <class F>
struct RingOver {
  static void prepare(const u64* values, Table& out) {
    for (std::size_t i = 0; i < kDegree; ++i) F::prepare(values[i], out.first[i], out.second[i]);
  }

  template <bool kForward>
  static void transform(const Table& roots, u64* words) {
    Secret<Values<F>> values;
    for (std::size_t i = 0; i < values.kCount; ++i) values.x[i] = F::load(words + i * F::kLanes);
    Transform<F, kForward>::run(roots, values.x);
    const auto scale = F::all(roots, 0);
    for (std::size_t i = 0; i < values.kCount; ++i) {
      F::store(kForward ? values.x[i] : F::times(values.x[i], scale), words + i * F::kLanes);
    }
  }

  static void multiply_add(const u64* x, const Table& factors, const u64* addend, u64* out) {
    for (std::size_t i = 0; i < kDegree; i += F::kLanes) {
      F::store(F::times(F::load(x + i), F::each(factors, i)) + F::load(addend + i), out + i);
    }
  }

  static constexpr RingRoutines kRoutines{prepare, transform<true>, transform<false>, multiply_add};
};

// Integers that are reduced only once in a pass. `M::times` takes a value under 8 primes and gives one under 2.
template <class M>
struct Lazy : M {
  using V = typename M::V;
  using Factor = typename M::Factor;
  static constexpr u64 kPrime = M::kModulus.value;

  // In and out: under 6 primes. Between the layers, under 4.
  template <bool kOuter>
  [[gnu::always_inline]] static void forward(V& x, V& y, Factor root) {
    const V kept = kOuter ? M::folded(x) : x, product = M::times(y, root);
    x = kept + product, y = kept + 2 * kPrime - product;
  }

  // In and out: under 2 primes. Between the layers, under 4.
  template <bool kOuter>
  [[gnu::always_inline]] static void inverse(V& x, V& y, Factor root) {
    const V sum = x + y;
    y = M::times(x + 4 * kPrime - y, root), x = kOuter ? M::folded(sum) : sum;
  }

  static V load(const u64* words) { return read<V>(words); }
  static void store(V x, u64* words) {
    const V less = M::folded(x) - kPrime;
    write(less + (-(less >> 63) & kPrime), words);
  }
};

// `R` has a vector of doubles, `Real`, with its `kLanes`, `all` and `transpose`.
template <class R>
struct Complex {
  using Real = typename R::Real;
  static constexpr std::size_t kLanes = R::kLanes;
  struct V {
    Real re, im;
  };
  using Factor = V;

  static V all(const Table& table, std::size_t i) { return {R::all(table.first + i), R::all(table.second + i)}; }
  static V each(const Table& table, std::size_t i) {
    return {read<Real>(table.first + i), read<Real>(table.second + i)};
  }
  static V times(V x, V w) { return {x.re * w.re - x.im * w.im, x.re * w.im + x.im * w.re}; }
  static void transpose(V& a, V& b, V& c, V& d) {
    R::transpose(a.re, b.re, c.re, d.re), R::transpose(a.im, b.im, c.im, d.im);
  }

  template <bool>
  [[gnu::always_inline]] static void forward(V& x, V& y, V root) {
    const V product = times(y, root);
    y = {x.re - product.re, x.im - product.im}, x = {x.re + product.re, x.im + product.im};
  }

  template <bool>
  [[gnu::always_inline]] static void inverse(V& x, V& y, V root) {
    const V difference{x.re - y.re, x.im - y.im};
    x = {x.re + y.re, x.im + y.im}, y = times(difference, root);
  }

  // The real part. The imaginary one is kLanes further on.
  static double* at(V* x, std::size_t position) {
    return reinterpret_cast<double*>(x + position / kLanes) + position % kLanes;
  }

  static void evaluate(const Table& roots, const std::uint16_t* positions, const double* coefficients, double* slots) {
    Secret<Values<Complex>> values;
    for (std::size_t i = 0; i < values.kCount; ++i) values.x[i] = {read<Real>(coefficients + i * kLanes), Real{}};
    Transform<Complex, true>::run(roots, values.x);
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      const double* const value = at(values.x, positions[slot]);
      slots[2 * slot] = value[0], slots[2 * slot + 1] = value[kLanes];
    }
  }

  static void interpolate(const Table& roots, const std::uint16_t* positions, const double* slots,
                          double* coefficients) {
    Secret<Values<Complex>> values;
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      double *const value = at(values.x, positions[slot]), *const conjugate = at(values.x, positions[kSlots + slot]);
      conjugate[0] = value[0] = slots[2 * slot];
      conjugate[kLanes] = -(value[kLanes] = slots[2 * slot + 1]);
    }
    Transform<Complex, false>::run(roots, values.x);
    for (std::size_t i = 0; i < values.kCount; ++i) write(values.x[i].re, coefficients + i * kLanes);
  }

  static constexpr SlotRoutines kRoutines{evaluate, interpolate};
};

}  // namespace
}  // namespace veilface::matching
