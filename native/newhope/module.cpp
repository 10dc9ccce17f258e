#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "../arrays.hpp"
#include "cpu.hpp"
#include "cuda_sources.hpp"
#include "kem.hpp"
#include "twiddles.hpp"
#include "wipe.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace veilface;
using namespace veilface::newhope;

namespace {

template <class T>
using Rows = Array<T, -1, -1>;
using Streams = Array<const u32, -1, sizeof(Stream) / 4>;
using KeyPair = Array<const i16, 2, -1, 2>;

template <class T>
void require_rows(const Rows<T>& rows, std::size_t count, std::size_t width) {
  require(rows.shape(0) == count && rows.shape(1) == width);
}

std::span<const Stream> view(const Streams& streams) {
  return {reinterpret_cast<const Stream*>(streams.data()), streams.shape(0)};
}

PublicKey view(const KeyPair& key) {
  const auto* a = reinterpret_cast<const Factor*>(key.data());
  return {a, a + key.shape(1)};
}

template <class T>
Ring checked_ring(int k, const KeyPair& key, const Rows<const Byte>& messages, const Streams& streams,
                  const Rows<T>& ciphertexts) {
  const Ring ring = make_ring(key.shape(1), k);
  require_rows(messages, streams.shape(0), ring.message_bytes());
  require_rows(ciphertexts, streams.shape(0), ring.ciphertext_bytes());
  return ring;
}

void bind_lattice(nb::module_& module) {
  module.attr("TWIDDLES") = nb::bytes(&kTwiddles, sizeof(kTwiddles));
  nb::dict sources;
  for (const auto& [name, text] : kCudaSources) sources[name] = text;
  module.attr("CUDA_SOURCES") = sources;

  module.def("generate", [](int k, Array<const u16, -1> a, Streams stream, Array<u16, -1> s, Array<u16, -1> b) {
    require(stream.shape(0) == 1 && s.size() == a.size() && b.size() == a.size());
    generate(make_ring(a.size(), k), a.data(), view(stream)[0], s.data(), b.data());
  }, "k"_a, "a"_a, "stream"_a, "s"_a.noconvert(), "b"_a.noconvert());

  module.def("prepare", [](Array<const u16, -1> values, bool before_inverse, Array<i16, -1, 2> out) {
    require(out.shape(0) == values.size());
    prepare_key(make_ring(values.size(), 8), values.data(), before_inverse, reinterpret_cast<Factor*>(out.data()));
  }, "values"_a, "before_inverse"_a, "out"_a.noconvert());

  nb::class_<Cpu>(module, "Cpu")
      .def(nb::init<std::string_view, std::size_t>(), "backend"_a, "threads"_a)
      .def_static("supports", &Cpu::supports, "backend"_a)
      .def("encrypt", [](const Cpu& cpu, int k, KeyPair key, Rows<const Byte> messages, Streams streams, Rows<Byte> out) {
        const Ring ring = checked_ring(k, key, messages, streams, out);
        nb::gil_scoped_release unlocked;
        cpu.encrypt(ring, view(key), messages.data(), view(streams), out.data());
      }, "k"_a, "key"_a, "messages"_a, "streams"_a, "out"_a.noconvert())
      .def("decrypt", [](const Cpu& cpu, Array<const i16, -1, 2> s, Rows<const Byte> ciphertexts, Rows<Byte> out) {
        const Ring ring = make_ring(s.shape(0), 8);
        require_rows(ciphertexts, out.shape(0), ring.ciphertext_bytes());
        require_rows(out, out.shape(0), ring.message_bytes());
        nb::gil_scoped_release unlocked;
        cpu.decrypt(ring, reinterpret_cast<const Factor*>(s.data()), out.shape(0), ciphertexts.data(), out.data());
      }, "s"_a, "ciphertexts"_a, "out"_a.noconvert())
      .def("compare", [](const Cpu& cpu, int k, KeyPair key, Rows<const Byte> messages, Streams streams,
                         Rows<const Byte> ciphertexts, Array<u32, -1> out) {
        const Ring ring = checked_ring(k, key, messages, streams, ciphertexts);
        require(out.size() == streams.shape(0));
        nb::gil_scoped_release unlocked;
        cpu.compare(ring, view(key), messages.data(), view(streams), ciphertexts.data(), out.data());
      }, "k"_a, "key"_a, "messages"_a, "streams"_a, "ciphertexts"_a, "out"_a.noconvert());
}

template <std::size_t N>
kem::In<N> exactly(const nb::bytes& bytes) {
  require(bytes.size() == N);
  return kem::In<N>(static_cast<const Byte*>(bytes.data()), N);
}

template <std::size_t N>
struct Result : Secret<std::array<Byte, N>> {
  nb::bytes bytes() const { return nb::bytes(this->data(), N); }
};

// From hashlib, which is OpenSSL's. The calls are too short to be worth releasing the GIL between them.
kem::Shake hashlib_shake() {
  const nb::module_ hashlib = nb::module_::import_("hashlib");
  return [narrow = nb::object(hashlib.attr("shake_128")), wide = nb::object(hashlib.attr("shake_256"))](
             int bits, kem::In<> input, kem::Out<> output) {
    char* const start = const_cast<char*>(reinterpret_cast<const char*>(input.data()));
    const nb::object window = nb::steal(PyMemoryView_FromMemory(start, static_cast<Py_ssize_t>(input.size()), PyBUF_READ));
    if (!window.is_valid()) throw nb::python_error();
    const auto digest = nb::cast<nb::bytes>((bits == 128 ? narrow : wide)(window).attr("digest")(output.size()));
    std::copy_n(static_cast<const Byte*>(digest.data()), output.size(), output.begin());
    // No one else has seen this object, so it may be written to.
    if (Py_REFCNT(digest.ptr()) == 1) wipe(const_cast<void*>(digest.data()), digest.size());
  };
}

void bind_kem(nb::module_& module) {
  using namespace kem;
  module.attr("KEM_PUBLIC_KEY_BYTES") = kPublicKeyBytes;
  module.attr("KEM_SECRET_KEY_BYTES") = kSecretKeyBytes;
  module.attr("KEM_CIPHERTEXT_BYTES") = kCiphertextBytes;

  module.def("kem_generate", [](const nb::bytes& random) {
    Result<kPublicKeyBytes> key;
    Result<kSecretKeyBytes> secret;
    kem::generate(hashlib_shake(), exactly<2 * kSeedBytes>(random), key, secret);
    return nb::make_tuple(key.bytes(), secret.bytes());
  }, "random"_a);

  module.def("kem_encapsulate", [](const nb::bytes& random, const nb::bytes& key) {
    Result<kCiphertextBytes> ciphertext;
    Result<kSeedBytes> shared;
    encapsulate(hashlib_shake(), exactly<kSeedBytes>(random), exactly<kPublicKeyBytes>(key), ciphertext, shared);
    return nb::make_tuple(ciphertext.bytes(), shared.bytes());
  }, "random"_a, "public_key"_a);

  module.def("kem_decapsulate", [](const nb::bytes& secret, const nb::bytes& ciphertext) {
    Result<kSeedBytes> shared;
    decapsulate(hashlib_shake(), exactly<kSecretKeyBytes>(secret), exactly<kCiphertextBytes>(ciphertext), shared);
    return shared.bytes();
  }, "secret_key"_a, "ciphertext"_a);
}

}  // namespace

NB_MODULE(_newhope, module) {
  bind_lattice(module);
  bind_kem(module);
}
