// Rotation and relinearisation under an engine's evaluation keys, bit for bit as SEAL does them.
//
// Each is a key switch: six transforms, three for each prime. The keys cannot decrypt, so all of this is public.
#pragma once

#include <span>

#include "stack.hpp"

namespace veilface::matching {

class Keys {
 public:
  static constexpr std::size_t kKeyWords = 4 * kDegree;

  // The relinearisation key and then one for each of kSteps, all [polynomial][prime][coefficient]. Throws
  // std::invalid_argument if there is another number of words, or one is not below its prime.
  Keys(const Arithmetic& arithmetic, std::span<const u64> words);

  // The probe rotated by `step` * d for each d below the depth. By doubling, so that noise grows with log d.
  // Throws std::invalid_argument unless both are powers of two whose product is at most kSlots.
  Stack rotations(const u64* probe, std::size_t step, std::size_t depth, std::size_t threads) const;

  // Turns a sum's three polynomials into two, and folds the first. Decryption folds the rest: see `SecretKey`.
  void relinearise(const u64* sum, std::size_t folds, u64* out) const;

 private:
  struct Key {
    // Those modulo the first prime are already divided by the second.
    Table modulo_q[2], modulo_p[2];
  };

  void add_switched(const u64* target, const Key& key, u64* ciphertext) const;
  void rotate(const u64* ciphertext, std::size_t step, u64* out) const;
  void put_descendants(const u64* ciphertext, std::size_t row, std::size_t stride, std::size_t step, Stack& stack,
                       u64* scratch) const;

  const Arithmetic* arithmetic_;
  std::vector<Key> keys_;
  std::unique_ptr<Table> minus_over_p_ = std::make_unique<Table>();
};

}  // namespace veilface::matching
