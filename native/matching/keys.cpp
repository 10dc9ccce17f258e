#include "keys.hpp"

#include <algorithm>
#include <future>
#include <stdexcept>

namespace veilface::matching {
namespace {

constexpr std::size_t kCiphertextWords = 2 * kDegree;
constexpr u64 kOverP = power<kQ>(kP.value % kQ.value, kQ.value - 2);
// Starting a thread costs about as much as one rotation.
constexpr std::size_t kLeastRowsForAThread = 4;

// A word modulo the second prime, taken as the nearest to zero, modulo the first.
u64 lowered(u64 word) {
  constexpr u64 kMinusP = 129 * kQ.value - kP.value;
  const u64 x = word + (-((kP.value / 2 - word) >> 63) & kMinusP);
  const u64 less = (x & ((u64{1} << kQ.bits) - 1)) + (x >> kQ.bits) * kQ.fold - kQ.value;
  return less + (-(less >> 63) & kQ.value);
}

}  // namespace

Keys::Keys(const Arithmetic& arithmetic, std::span<const u64> words) : arithmetic_(&arithmetic), keys_(1 + kSteps) {
  if (words.size() != keys_.size() * kKeyWords) throw std::invalid_argument("the keys have the wrong size");
  Polynomial scaled;
  scaled.fill(kQ.value - kOverP);
  arithmetic.q.prepare(scaled.data(), *minus_over_p_);
  const u64* next = words.data();
  for (Key& key : keys_) {
    for (const int half : {0, 1}) {
      require_reduced(next, kDegree, kQ), require_reduced(next + kDegree, kDegree, kP);
      std::transform(next, next + kDegree, scaled.begin(), [](u64 word) { return reduce<kQ>(u128{word} * kOverP); });
      arithmetic.q.prepare(scaled.data(), key.modulo_q[half]);
      arithmetic.p.prepare(next + kDegree, key.modulo_p[half]);
      next += 2 * kDegree;
    }
  }
}

// target * key / P, rounded: the product modulo P is the remainder to take off before dividing.
void Keys::add_switched(const u64* target, const Key& key, u64* ciphertext) const {
  static constexpr Polynomial kZero{};
  const Arithmetic& ring = *arithmetic_;
  Polynomial raised, remainder;
  std::copy_n(target, kDegree, raised.data());
  ring.q.inverse(raised.data());
  ring.p.forward(raised.data());
  for (const std::size_t half : {0u, 1u}) {
    u64* const out = ciphertext + half * kDegree;
    ring.p.multiply_add(raised.data(), key.modulo_p[half], kZero.data(), remainder.data());
    ring.p.inverse(remainder.data());
    for (u64& word : remainder) word = lowered(word);
    ring.q.forward(remainder.data());
    ring.q.multiply_add(remainder.data(), *minus_over_p_, out, out);
    ring.q.multiply_add(target, key.modulo_q[half], out, out);
  }
}

void Keys::rotate(const u64* ciphertext, std::size_t step, u64* out) const {
  const Key& key = keys_[1 + static_cast<std::size_t>(std::countr_zero(step))];
  Polynomial target;
  arithmetic_->rotate(ciphertext, step, out), arithmetic_->rotate(ciphertext + kDegree, step, target.data());
  std::fill_n(out + kDegree, kDegree, 0);
  add_switched(target.data(), key, out);
}

// The rows that differ from this one only in bits from `stride` up. `scratch` has a ciphertext for each such bit.
void Keys::put_descendants(const u64* ciphertext, std::size_t row, std::size_t stride, std::size_t step, Stack& stack,
                           u64* scratch) const {
  stack.put(row, ciphertext);
  for (; stride < stack.depth(); stride *= 2) {
    rotate(ciphertext, step * stride, scratch);
    put_descendants(scratch, row + stride, 2 * stride, step, stack, scratch + kCiphertextWords);
  }
}

Stack Keys::rotations(const u64* probe, std::size_t step, std::size_t depth, std::size_t threads) const {
  if (!std::has_single_bit(step) || !std::has_single_bit(depth) || step > kSlots / depth) {
    throw std::invalid_argument("there is no key for such a rotation");
  }
  require_reduced(probe, kCiphertextWords);
  Stack stack(*arithmetic_, depth);
  // Each part has the rows with the same low bits. It makes its own way to the first, so that none waits for another.
  const std::size_t parts = std::bit_ceil(std::max<std::size_t>(1, std::min(threads, depth / kLeastRowsForAThread)));
  const auto put_part = [&](std::size_t part) {
    const auto scratch =
        std::make_unique_for_overwrite<u64[]>(static_cast<std::size_t>(std::bit_width(depth)) * kCiphertextWords);
    const u64* reached = probe;
    u64* spare = scratch.get();
    for (std::size_t stride = 1; stride < parts; stride *= 2) {
      if (part & stride) rotate(reached, step * stride, spare), reached = spare, spare += kCiphertextWords;
    }
    put_descendants(reached, part, parts, step, stack, spare);
  };
  std::vector<std::future<void>> others;
  for (std::size_t part = 0; part + 1 < parts; ++part) others.push_back(std::async(std::launch::async, put_part, part));
  put_part(parts - 1);
  for (auto& other : others) other.get();
  return stack;
}

void Keys::relinearise(const u64* sum, std::size_t folds, u64* out) const {
  require_reduced(sum, 3 * kDegree);
  std::copy_n(sum, kCiphertextWords, out);
  add_switched(sum + kCiphertextWords, keys_[0], out);
  arithmetic_->fold(out, folds);
}

}  // namespace veilface::matching
