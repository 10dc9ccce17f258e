#include "ascon.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "wipe.hpp"

namespace veilface::ascon {
namespace {

static_assert(std::endian::native == std::endian::little);

using u64 = std::uint64_t;

constexpr std::size_t kRate = 16;
constexpr u64 kInitialValue = 0x00001000808c0001;

// A rate's worth of bytes, as two words.
struct Block {
  u64 low = 0, high = 0;

  static Block of(const std::uint8_t* bytes, std::size_t count = kRate) {
    u64 words[2] = {};
    std::copy_n(bytes, count, reinterpret_cast<std::uint8_t*>(words));
    return {words[0], words[1]};
  }

  // The last block: fewer than kRate bytes, then 0x01.
  static Block padded(const std::uint8_t* bytes, std::size_t count) {
    Block block = of(bytes, count);
    (count < 8 ? block.low : block.high) ^= u64{1} << (8 * (count % 8));
    return block;
  }

  void store(std::uint8_t* bytes, std::size_t count = kRate) const {
    const u64 words[2] = {low, high};
    std::copy_n(reinterpret_cast<const std::uint8_t*>(words), count, bytes);
  }

  Block operator^(Block other) const { return {low ^ other.low, high ^ other.high}; }
};

struct State {
  u64 x0, x1, x2, x3, x4;

  Block rate() const { return {x0, x1}; }
  void absorb(Block block) { x0 ^= block.low, x1 ^= block.high; }

  template <int Rounds>
  [[gnu::always_inline]] void permute() {
#pragma GCC unroll 12
    for (int i = 12 - Rounds; i < 12; ++i) {
      x2 ^= static_cast<u64>(0xf0 - 15 * i);
      x0 ^= x4, x4 ^= x3, x2 ^= x1;
      u64 t0 = x0 ^ (~x1 & x2), t1 = x1 ^ (~x2 & x3), t2 = x2 ^ (~x3 & x4), t3 = x3 ^ (~x4 & x0), t4 = x4 ^ (~x0 & x1);
      t1 ^= t0, t0 ^= t4, t3 ^= t2, t2 = ~t2;
      x0 = t0 ^ std::rotr(t0, 19) ^ std::rotr(t0, 28);
      x1 = t1 ^ std::rotr(t1, 61) ^ std::rotr(t1, 39);
      x2 = t2 ^ std::rotr(t2, 1) ^ std::rotr(t2, 6);
      x3 = t3 ^ std::rotr(t3, 10) ^ std::rotr(t3, 17);
      x4 = t4 ^ std::rotr(t4, 7) ^ std::rotr(t4, 41);
    }
  }
};

// Writes `text.size()` bytes to `out`, and gives the tag.
template <bool Opening>
[[gnu::always_inline]] inline Block run(Key key, Nonce nonce, Bytes associated, Bytes text, std::uint8_t* out) {
  const Block k = Block::of(key.data()), n = Block::of(nonce.data());
  State state{kInitialValue, k.low, k.high, n.low, n.high};
  state.permute<12>();
  state.x3 ^= k.low, state.x4 ^= k.high;

  for (bool more = !associated.empty(); more;) {
    more = associated.size() >= kRate;
    state.absorb(more ? Block::of(associated.data()) : Block::padded(associated.data(), associated.size()));
    state.permute<8>();
    associated = associated.subspan(more ? kRate : 0);
  }
  state.x4 ^= u64{1} << 63;

  for (; text.size() >= kRate; text = text.subspan(kRate), out += kRate) {
    const Block given = Block::of(text.data()), made = given ^ state.rate();
    made.store(out);
    state.absorb(Opening ? made : given);
    state.permute<8>();
  }
  (Block::of(text.data(), text.size()) ^ state.rate()).store(out, text.size());
  state.absorb(Block::padded(Opening ? out : text.data(), text.size()));

  state.x2 ^= k.low, state.x3 ^= k.high;
  state.permute<12>();
  return Block{state.x3, state.x4} ^ k;
}

// BMI's and-not and its rotation into another register save a third of the instructions.
// GCC can choose by this name from version 12.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__)
#define VEILFACE_FOR_EACH_CPU [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define VEILFACE_FOR_EACH_CPU
#endif

VEILFACE_FOR_EACH_CPU Block encrypt(Key key, Nonce nonce, Bytes associated, Bytes text, std::uint8_t* out) {
  return run<false>(key, nonce, associated, text, out);
}

VEILFACE_FOR_EACH_CPU Block decrypt(Key key, Nonce nonce, Bytes associated, Bytes text, std::uint8_t* out) {
  return run<true>(key, nonce, associated, text, out);
}

}  // namespace

void seal(Key key, Nonce nonce, Bytes associated, Bytes plaintext, std::uint8_t* out) {
  encrypt(key, nonce, associated, plaintext, out).store(out + plaintext.size());
}

bool open(Key key, Nonce nonce, Bytes associated, Bytes sealed, std::uint8_t* out) {
  const Bytes text = sealed.first(sealed.size() - kTagBytes);
  Block difference = decrypt(key, nonce, associated, text, out) ^ Block::of(sealed.data() + text.size());
  const u64 any = difference.low | difference.high;
  wipe(&difference, sizeof difference);
  // All ones where the tags are equal. The barrier keeps the compiler from making a branch of it.
  u64 keep = ((any | (0 - any)) >> 63) - 1;
  asm volatile("" : "+r"(keep));
  for (std::size_t i = 0; i < text.size(); ++i) out[i] &= static_cast<std::uint8_t>(keep);
  return keep & 1;
}

}  // namespace veilface::ascon
