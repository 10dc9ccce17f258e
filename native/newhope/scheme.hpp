// The lattice scheme of Duong-Ngoc, Nguyen Tan and Lee (2020), for any CPU back end. A prime marks a transform.
//
//   c1' = a' * e1' + e2'        c2 = b * e1 + e3 + floor(q/2) * bits        bits = decode(c2 - c1 * s)
//
// On its own it resists only passive attack: veilface.sealing.lattice adds the check that makes it safe.
//
// A back end B names its lanes V, and 32-bit lanes W, half as many. It joins two W into two V, zips two V,
// and loads and stores eight words of a row.
#pragma once

#include "backend.hpp"
#include "transform.hpp"
#include "wipe.hpp"

namespace veilface::newhope {

template <class B>
class Scheme {
  using V = typename B::V;
  using W = typename B::W;

  // The streams of the even and of the odd lanes, advanced together. ChaCha20's four chains of dependent
  // steps leave a wide core half idle; eight fill it.
  struct Both {
    W even, odd;

    template <class F>
    static Both each(F value) {
      return {W::each([&](int i) { return value(2 * i); }), W::each([&](int i) { return value(2 * i + 1); })};
    }
    friend Both operator+(const Both& a, const Both& b) { return {a.even + b.even, a.odd + b.odd}; }
    friend Both operator^(const Both& a, const Both& b) { return {a.even ^ b.even, a.odd ^ b.odd}; }
    template <int kBits>
    Both rotated() const { return {even.template rotated<kBits>(), odd.template rotated<kBits>()}; }
  };

 public:
  static constexpr Backend backend() { return {sizeof(V) / 2, encrypt, decrypt}; }

  // Reads polynomial after polynomial of noise from each lane's stream.
  class Noise {
   public:
    Noise(Ring ring, const Stream* streams) : ring_(ring), stream_(streams) {}

    void next(V* out) {
      for (int done = 0; done < ring_.n(); done += samples_per_block(ring_.k), ++counter_) {
        stream_.block(counter_, words_);
        for (int w = 0; w < 16; ++w) {
          const auto [even, odd] = words_[w];
          sample_word(ring_.k, w, B::low_halves(even, odd), B::high_halves(even, odd), out + done);
        }
      }
    }

    ~Noise() { wipe(this, sizeof(*this)); }

   private:
    Ring ring_;
    u32 counter_ = 0;
    Keystream<Both> stream_;
    Both words_[16];
  };

 private:
  static void encrypt(Ring ring, PublicKey key, const Byte* messages, const Stream* streams, Byte* out, void* scratch) {
    const int n = ring.n();
    V* const e1 = static_cast<V*>(scratch);
    V* const sum = e1 + n;
    Noise noise(ring, streams);
    noise.next(e1);
    forward(e1, ring.log_n);
    noise.next(sum);
    forward(sum, ring.log_n);
    for (int i = 0; i < n; ++i) {
      sum[i] = canonical(multiply(e1[i], key.a[i]) + reduce(sum[i]));
      e1[i] = multiply(e1[i], key.b[i]);
    }
    write(ring, sum, out);

    inverse(e1, ring.log_n);
    noise.next(sum);
    for (int first = 0; first < n; first += 128) {
      V words[8];
      load(messages + first / 8, ring.message_bytes(), words);
      for (int i = first; i < first + 128; i += 16) {
#pragma GCC unroll 16
        for (int bit = 0; bit < 16; ++bit) {
          sum[i + bit] = canonical(e1[i + bit] + sum[i + bit] + encode_bit(words[(i - first) / 16], bit));
        }
      }
    }
    write(ring, sum, out + ring.ciphertext_bytes() / 2);
  }

  // A coefficient of q or more is taken modulo q. Only re-encryption can tell that it was changed.
  static void decrypt(Ring ring, const Factor* s, const Byte* ciphertexts, Byte* messages, void* scratch) {
    const int n = ring.n();
    V* const c1 = static_cast<V*>(scratch);
    V* const c2 = c1 + n;
    read(ring, ciphertexts, c1);
    for (int i = 0; i < n; ++i) c1[i] = multiply(c1[i], s[i]);
    inverse(c1, ring.log_n);
    read(ring, ciphertexts + ring.ciphertext_bytes() / 2, c2);
    for (int first = 0; first < n; first += 128) {
      V words[8];
      for (int i = first; i < first + 128; i += 16) {
        V word = V::all(0);
#pragma GCC unroll 16
        for (int bit = 0; bit < 16; ++bit) word = word | decode_bit(c2[i + bit] - c1[i + bit]).left(bit);
        words[(i - first) / 16] = word;
      }
      store(words, messages + first / 8, ring.message_bytes());
    }
  }

  // Three perfect shuffles transpose 8 by 8 words.
  static void transpose(V* v) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; ++round) {
      V zipped[8];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        zipped[2 * i] = B::zip_low(v[i], v[i + 4]);
        zipped[2 * i + 1] = B::zip_high(v[i], v[i + 4]);
      }
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) v[i] = zipped[i];
    }
  }

  // Eight words of every row, between memory and lanes.
  static void load(const Byte* row, std::size_t stride, V* words) {
    for (int i = 0; i < 8; ++i, row += stride) words[i] = B::load(row, stride);
    transpose(words);
  }

  static void store(V* words, Byte* row, std::size_t stride) {
    transpose(words);
    for (int i = 0; i < 8; ++i, row += stride) B::store(words[i], row, stride);
  }

  // 64 coefficients are 56 words: the least that is whole both in packing and in eights.
  static void write(Ring ring, const V* values, Byte* rows) {
    for (int first = 0; first < ring.n(); first += 64, rows += 112) {
      V words[56];
      for (int i = 0; i < 8; ++i) pack(values + first + 8 * i, words + 7 * i);
      for (int i = 0; i < 7; ++i) store(words + 8 * i, rows + 16 * i, ring.ciphertext_bytes());
    }
  }

  static void read(Ring ring, const Byte* rows, V* values) {
    for (int first = 0; first < ring.n(); first += 64, rows += 112) {
      V words[56];
      for (int i = 0; i < 7; ++i) load(rows + 16 * i, ring.ciphertext_bytes(), words + 8 * i);
      for (int i = 0; i < 8; ++i) unpack(words + 7 * i, values + first + 8 * i);
    }
  }
};

}  // namespace veilface::newhope
