#include <nanobind/nanobind.h>

#include "ascon.hpp"

namespace nb = nanobind;
using namespace nb::literals;
namespace ascon = veilface::ascon;

namespace {

ascon::Bytes view(const nb::bytes& bytes) { return {static_cast<const std::uint8_t*>(bytes.data()), bytes.size()}; }

ascon::Key sixteen(const nb::bytes& bytes) {
  if (bytes.size() != ascon::kKeyBytes) throw nb::value_error("a key and a nonce are 16 bytes each");
  return view(bytes).first<ascon::kKeyBytes>();
}

// Fills a new object of `size` bytes, with the GIL released.
template <class Fill>
nb::bytes made(std::size_t size, Fill fill) {
  nb::bytes bytes(static_cast<const void*>(nullptr), size);
  auto* out = static_cast<std::uint8_t*>(const_cast<void*>(bytes.data()));
  {
    nb::gil_scoped_release unlocked;
    fill(out);
  }
  return bytes;
}

}  // namespace

NB_MODULE(_ascon, module) {
  module.attr("TAG_BYTES") = ascon::kTagBytes;
  nb::object invalid_tag = nb::module_::import_("cryptography.exceptions").attr("InvalidTag");

  module.def(
      "seal",
      [](const nb::bytes& key, const nb::bytes& nonce, const nb::bytes& associated, const nb::bytes& plaintext) {
        const auto k = sixteen(key), n = sixteen(nonce);
        const auto data = view(associated), text = view(plaintext);
        return made(text.size() + ascon::kTagBytes, [&](std::uint8_t* out) { ascon::seal(k, n, data, text, out); });
      },
      "key"_a, "nonce"_a, "associated"_a, "plaintext"_a);

  module.def(
      "open",
      [refusal = invalid_tag.release()](const nb::bytes& key, const nb::bytes& nonce, const nb::bytes& associated,
                                        const nb::bytes& sealed) {
        const auto k = sixteen(key), n = sixteen(nonce);
        const auto data = view(associated), text = view(sealed);
        if (text.size() >= ascon::kTagBytes) {
          bool genuine = false;
          nb::bytes plaintext = made(text.size() - ascon::kTagBytes,
                                     [&](std::uint8_t* out) { genuine = ascon::open(k, n, data, text, out); });
          if (genuine) return plaintext;
        }
        PyErr_SetNone(refusal.ptr());
        throw nb::python_error();
      },
      "key"_a, "nonce"_a, "associated"_a, "sealed"_a);
}
