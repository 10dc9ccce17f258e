#include "cpu.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>

#include "portable.hpp"
#include "scheme.hpp"

namespace veilface::newhope {
namespace {

constexpr std::size_t kMaxLanes = 16;
constexpr Ring kLargest{kMaxLogN, 16};

// One thread's memory. A last group with too few polynomials is filled out here.
struct Workspace {
  void clear() {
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

// Kept, because faulting in a quarter of a megabyte costs as much as decrypting 100 polynomials. Null without memory.
Workspace* own_workspace() {
  thread_local std::unique_ptr<Workspace> space;
  if (!space) space.reset(new (std::nothrow) Workspace);
  return space.get();
}

// Calls work(workspace, first, count) for each group. Threads take the next group as they come free.
template <class Work>
void for_each_group(Crew& crew, Ring ring, std::size_t total, std::size_t lanes, Work work) {
  if (!own_workspace()) throw std::bad_alloc();
  std::atomic<std::size_t> next = 0;
  const auto task = [&] {
    Workspace* const space = own_workspace();
    if (!space || next >= total) return;
    space->ring = ring;
    for (std::size_t first; (first = next.fetch_add(lanes)) < total;) work(*space, first, std::min(lanes, total - first));
    space->clear();
  };
  total <= lanes ? task() : crew.run(task);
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
    s[i] = canonical(secret[i]).x[0];
    b[i] = canonical(multiply(secret[i], prepare(Scalar::all(a[i]), 1)) + reduce(error[i])).x[0];
  }
}

void prepare_key(Ring ring, const u16* values, bool before_inverse, Factor* out) {
  const int scale = before_inverse ? one_over_n(ring.log_n) : 1;
  for (int i = 0; i < ring.n(); ++i) out[i] = prepare(Scalar::all(values[i]), scale);
}

bool Cpu::supports(std::string_view backend) { return find(backend) != nullptr; }

Cpu::Cpu(std::string_view backend, std::size_t threads) : backend_(find(backend)), crew_(threads ? threads - 1 : 0) {
  if (!backend_ || !threads) throw std::invalid_argument("no such back end on this CPU, or no threads");
}

void Cpu::encrypt(Ring ring, PublicKey key, const Byte* messages, std::span<const Stream> streams, Byte* out) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(crew_, ring, streams.size(), lanes, [&](Workspace& space, std::size_t first, std::size_t count) {
    Byte* const target = count == lanes ? out + first * size : space.ciphertexts;
    encrypt_group(*backend_, key, messages + first * ring.message_bytes(), &streams[first], count, target, space);
    if (count < lanes) std::copy_n(target, count * size, out + first * size);
  });
}

void Cpu::decrypt(Ring ring, const Factor* s, std::size_t total, const Byte* ciphertexts, Byte* messages) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(crew_, ring, total, lanes, [&](Workspace& space, std::size_t first, std::size_t count) {
    const Byte* rows = filled_out(ciphertexts + first * size, size, count, lanes, space.ciphertexts);
    backend_->decrypt(ring, s, rows, space.messages, space.scratch);
    std::copy_n(space.messages, count * ring.message_bytes(), messages + first * ring.message_bytes());
  });
}

void Cpu::compare(Ring ring, PublicKey key, const Byte* messages, std::span<const Stream> streams,
                  const Byte* ciphertexts, u32* differences) const {
  const std::size_t lanes = backend_->lanes, size = ring.ciphertext_bytes();
  for_each_group(crew_, ring, streams.size(), lanes, [&](Workspace& space, std::size_t first, std::size_t count) {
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
