// The CUDA back end: a block for each polynomial, which stays in shared memory from sampling to packing.
// NVRTC compiles it at start, with functions on the device by default. The arithmetic is the CPU's own.
#include "scalar.hpp"
#include "sampler.hpp"

namespace veilface::newhope {
namespace {

constexpr int kLargestN = 2048;

// Each thread's share of `count` steps.
#define EACH(index, count) \
  for (int index = static_cast<int>(threadIdx.x); index < (count); index += static_cast<int>(blockDim.x))

struct Pair {
  int first, second, twiddle;
};

// Butterfly number `index` of a layer. Past n/2 it runs on into the next polynomial.
Pair pair_of(int log_n, int layer, int index) {
  const int log_gap = log_n - 1 - layer, block = index >> log_gap, first = index + (block << log_gap);
  return {first, first + (1 << log_gap), (1 << layer) | (block & ((1 << layer) - 1))};
}

// Transforms two polynomials in a row together, which halves the barriers. In: any. Out: within 15385.
void forward_both(Scalar* data, int log_n, const Factor* twiddles) {
  for (int layer = 0; layer < log_n; ++layer) {
    EACH(index, 1 << log_n) {
      const Pair pair = pair_of(log_n, layer, index);
      Scalar a = reduce(data[pair.first]), b = data[pair.second];
      forward_butterfly(a, b, twiddles[pair.twiddle]);
      data[pair.first] = a, data[pair.second] = b;
    }
    __syncthreads();
  }
}

void inverse(Scalar* data, int log_n, const Factor* twiddles) {
  for (int layer = log_n - 1; layer >= 0; --layer) {
    EACH(index, 1 << (log_n - 1)) {
      const Pair pair = pair_of(log_n, layer, index);
      inverse_butterfly(data[pair.first], data[pair.second], twiddles[kLargestN + pair.twiddle]);
    }
    __syncthreads();
  }
}

// Leaves c1' and c2, each in [0, q), in the last two of `data`'s three polynomials.
void encrypt_shared(Scalar* data, int log_n, int k, const Factor* twiddles, const Factor* key, const u16* messages,
                    const Stream* streams) {
  const int n = 1 << log_n;
  Scalar *const e1 = data, *const e2 = data + n, *const e3 = data + 2 * n;
  EACH(counter, 3 * n / samples_per_block(k)) {
    Word words[16];
    Keystream<Word>(streams + blockIdx.x).block(static_cast<u32>(counter), words);
    for (int w = 0; w < 16; ++w) {
      const int word = static_cast<int>(words[w].x);
      sample_word(k, w, Scalar::all(word), Scalar::all(word >> 16), data + counter * samples_per_block(k));
    }
  }
  __syncthreads();
  forward_both(data, log_n, twiddles);
  EACH(i, n) {
    e2[i] = canonical(multiply(e1[i], key[i]) + e2[i]);
    e1[i] = multiply(e1[i], key[n + i]);
  }
  __syncthreads();
  inverse(e1, log_n, twiddles);
  const u16* message = messages + (static_cast<unsigned long long>(blockIdx.x) << (log_n - 4));
  EACH(i, n) e3[i] = canonical(e1[i] + e3[i] + encode_bit(Scalar::all(message[i / 16]), i % 16));
  __syncthreads();
}

// A ciphertext as 32-bit words, so that neighbouring threads read and write neighbouring memory.
int ciphertext_words(int log_n) { return 7 << (log_n - 3); }

unsigned long long ciphertext_start(int log_n) {
  return static_cast<unsigned long long>(blockIdx.x) * static_cast<u32>(ciphertext_words(log_n));
}

// A word starts at most 12 bits into a value, so it takes parts of three or four.
u32 packed_word(const Scalar* values, int index) {
  const int first = 32 * index / 14, last = (32 * index + 31) / 14;
  unsigned long long bits = 0;
  for (int i = last; i >= first; --i) bits = bits << 14 | static_cast<u16>(values[i].x);
  return static_cast<u32>(bits >> (32 * index - 14 * first));
}

Scalar unpacked_value(const u32* words, int index) {
  const int first = 14 * index / 32, last = (14 * index + 13) / 32;
  const unsigned long long bits = static_cast<unsigned long long>(words[last]) << 32 | words[first];
  return Scalar::all(static_cast<int>(bits >> (14 * index % 32) & 0x3FFF));
}

// The next block on this multiprocessor, of any program, could read what is left.
void wipe_shared(Scalar* data, int count) {
  __syncthreads();
  EACH(i, count) static_cast<volatile i16&>(data[i].x) = 0;
}

}  // namespace

// `twiddles` is kTwiddles, and a public `key` is a, then b.
extern "C" __global__ void lattice_encrypt(int log_n, int k, const Factor* twiddles, const Factor* key,
                                           const u16* messages, const Stream* streams, u32* ciphertexts) {
  __shared__ Scalar data[3 * kLargestN];
  encrypt_shared(data, log_n, k, twiddles, key, messages, streams);
  u32* out = ciphertexts + ciphertext_start(log_n);
  EACH(i, ciphertext_words(log_n)) out[i] = packed_word(data + (1 << log_n), i);
  wipe_shared(data, 3 << log_n);
}

// The re-encryption never leaves shared memory.
extern "C" __global__ void lattice_compare(int log_n, int k, const Factor* twiddles, const Factor* key,
                                           const u16* messages, const Stream* streams, const u32* ciphertexts,
                                           u32* differences) {
  __shared__ Scalar data[3 * kLargestN];
  __shared__ u32 total;
  if (threadIdx.x == 0) total = 0;
  encrypt_shared(data, log_n, k, twiddles, key, messages, streams);
  const u32* given = ciphertexts + ciphertext_start(log_n);
  u32 difference = 0;
  EACH(i, ciphertext_words(log_n)) difference |= given[i] ^ packed_word(data + (1 << log_n), i);
  atomicOr(&total, difference);
  wipe_shared(data, 3 << log_n);
  if (threadIdx.x == 0) {
    differences[blockIdx.x] = total;
    static_cast<volatile u32&>(total) = 0;
  }
}

extern "C" __global__ void lattice_decrypt(int log_n, int, const Factor* twiddles, const Factor* s,
                                           const u32* ciphertexts, u16* messages) {
  __shared__ Scalar data[kLargestN];
  const int n = 1 << log_n;
  const u32* given = ciphertexts + ciphertext_start(log_n);
  EACH(i, n) data[i] = multiply(unpacked_value(given, i), s[i]);
  __syncthreads();
  inverse(data, log_n, twiddles);
  EACH(i, n) data[i] = decode_bit(unpacked_value(given, n + i) - data[i]).left(i % 16);
  __syncthreads();
  u16* message = messages + (static_cast<unsigned long long>(blockIdx.x) << (log_n - 4));
  EACH(w, n / 16) {
    Scalar word = Scalar::all(0);
    for (int bit = 0; bit < 16; ++bit) word = word | data[16 * w + bit];
    message[w] = static_cast<u16>(word.x);
  }
  wipe_shared(data, n);
}

}  // namespace veilface::newhope
