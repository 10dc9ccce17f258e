#include "cpu.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include "portable.hpp"
#include "scheme.hpp"

namespace veilface::newhope {
namespace {

constexpr std::size_t kMaxLanes = 16;
constexpr Ring kLargest{kMaxLogN, 16};
// Starting a thread costs about as much as encrypting this many polynomials.
constexpr std::size_t kPolynomialsPerThread = 32;

// One thread's memory. A last group with too few polynomials is filled out here.
struct Workspace {
  explicit Workspace(Ring used) : ring(used) {}
  ~Workspace() {
    wipe(scratch, 2 * kMaxLanes * sizeof(i16) << ring.log_n);
    wipe(messages, kMaxLanes * ring.message_bytes());
    wipe(streams, sizeof(streams));
    // After a failed check, the re-encryption is as secret as the message.
    wipe(ciphertexts, kMaxLanes * ring.ciphertext_bytes());
  }

  Ring ring;
  alignas(64) i16 scratch[2 * kMaxLanes * kMaxN];
  Byte messages[kMaxLanes * kLargest.message_bytes()];
  Byte ciphertexts[kMaxLanes * kLargest.ciphertext_bytes()];
  Stream streams[kMaxLanes];
};

// Calls work(workspace, first, count) for each group. Threads take the next group as they come free.
template <class Work>
void for_each_group(Ring ring, std::size_t total, std::size_t lanes, std::size_t threads, Work work) {
  std::vector<std::unique_ptr<Workspace>> spaces(std::clamp<std::size_t>(total / kPolynomialsPerThread, 1, threads));
  for (auto& space : spaces) space = std::make_unique<Workspace>(ring);
  std::atomic<std::size_t> next = 0;
  const auto run = [&](std::size_t index) {
    for (std::size_t first; (first = next.fetch_add(lanes)) < total;) {
      work(*spaces[index], first, std::min(lanes, total - first));
    }
    spaces[index].reset();
  };
  std::vector<std::thread> helpers;
  helpers.reserve(spaces.size());
  try {
    for (std::size_t index = 1; index < spaces.size(); ++index) helpers.emplace_back(run, index);
  } catch (const std::system_error&) {  // Fewer threads do the same work.
  }
  run(0);
  for (auto& helper : helpers) helper.join();
}

// `count` rows, followed by zero rows up to `lanes`.
template <class T>
const T* filled_out(const T* rows, std::size_t width, std::size_t count, std::size_t lanes, T* spare) {
  if (count == lanes) return rows;
  std::fill(std::copy_n(rows, count * width, spare), spare + lanes * width, T{});
  return spare;
}

void encrypt_group(const Backend& backend, PublicKey key, const Byte* messages, const Stream* streams,
                   std::size_t count, Byte* out, Workspace& space) {
  const Ring ring = space.ring;
  backend.encrypt(ring, key, filled_out(messages, ring.message_bytes(), count, backend.lanes, space.messages),
                  filled_out(streams, 1, count, backend.lanes, space.streams), out, space.scratch);
}

const Backend* find(std::string_view name) {
#ifdef VEILFACE_AVX2
  if (name == "avx2" && __builtin_cpu_supports("avx2")) return &kAvx2;
#endif
  return name == "portable" ? &kPortable : nullptr;
}

}  // namespace

Ring make_ring(std::size_t n, int k) {
  for (int log_n = 9; log_n <= kMaxLogN; ++log_n) {
    if (n == std::size_t{1} << log_n && (k == 8 || k == 16)) return {log_n, k};
  }
  throw std::invalid_argument("n is 512, 1024 or 2048, and k is 8 or 16");
}

void generate(Ring ring, const u16* a, const Stream& stream, u16* s, u16* b) {
  Secret<std::array<Stream, Portable::kLanes>> streams;
  streams.fill(stream);
  Secret<std::array<Portable::V, kMaxN>> secret, error;
  Scheme<Portable>::Noise noise(ring, streams.data());
  for (auto* polynomial : {secret.data(), error.data()}) {
    noise.next(polynomial);
    forward(polynomial, ring.log_n);
  }
  for (std::size_t i = 0; i < static_cast<std::size_t>(ring.n()); ++i) {
    s[i] = static_cast<u16>(canonical(secret[i]).lane[0]);
    b[i] = static_cast<u16>(canonical(multiply(secret[i], prepare(Scalar::all(a[i]), 1)) + reduce(error[i])).lane[0]);
  }
}

void prepare_key(Ring ring, const u16* values, bool before_inverse, Factor* out) {
  const int scale = before_inverse ? one_over_n(ring.log_n) : 1;
  for (int i = 0; i < ring.n(); ++i) out[i] = prepare(Scalar::all(values[i]), scale);
}

bool Cpu::supports(std::string_view backend) { return find(backend) != nullptr; }

Cpu::Cpu(std::string_view backend, std::size_t threads) : backend_(find(backend)), threads_(threads) {
  if (!backend_ || !threads) throw std::invalid_argument("no such back end on this CPU, or no threads");
}

void Cpu::encrypt(Ring ring, PublicKey key, const Byte* messages, std::span<const Stream> streams, Byte* out) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(ring, streams.size(), lanes, threads_, [&](Workspace& space, std::size_t first, std::size_t count) {
    Byte* const target = count == lanes ? out + first * size : space.ciphertexts;
    encrypt_group(*backend_, key, messages + first * ring.message_bytes(), &streams[first], count, target, space);
    if (count < lanes) std::copy_n(target, count * size, out + first * size);
  });
}

void Cpu::decrypt(Ring ring, const Factor* s, std::size_t total, const Byte* ciphertexts, Byte* messages) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(ring, total, lanes, threads_, [&](Workspace& space, std::size_t first, std::size_t count) {
    const Byte* rows = filled_out(ciphertexts + first * size, size, count, lanes, space.ciphertexts);
    backend_->decrypt(ring, s, rows, space.messages, space.scratch);
    std::copy_n(space.messages, count * ring.message_bytes(), messages + first * ring.message_bytes());
  });
}

void Cpu::compare(Ring ring, PublicKey key, const Byte* messages, std::span<const Stream> streams,
                  const Byte* ciphertexts, u32* differences) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(ring, streams.size(), lanes, threads_, [&](Workspace& space, std::size_t first, std::size_t count) {
    const Byte* again = space.ciphertexts;
    encrypt_group(*backend_, key, messages + first * ring.message_bytes(), &streams[first], count, space.ciphertexts,
                  space);
    for (std::size_t row = first; row < first + count; ++row, again += size) {
      Byte difference = 0;
      for (std::size_t i = 0; i < size; ++i) difference |= static_cast<Byte>(again[i] ^ ciphertexts[row * size + i]);
      differences[row] = difference;
    }
  });
}

}  // namespace veilface::newhope
