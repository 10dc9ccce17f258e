#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include "../arrays.hpp"
#include "secret_key.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace veilface;
using namespace veilface::matching;

NB_MODULE(veilface_decryption, module) {
  nb::class_<SecretKey>(module, "SecretKey")
      .def("__init__", [](SecretKey* self, std::string_view backend, Array<const u64, kDegree> words) {
        new (self) SecretKey(Arithmetic::named(backend), words.data());
      }, "backend"_a, "words"_a.noconvert())
      .def("decrypt", [](const SecretKey& key, Array<const u64, -1, -1, kDegree> words, std::size_t folds, double scale,
                         Array<double, -1, 2 * kSlots> out) {
        require(words.shape(0) == out.shape(0));
        nb::gil_scoped_release unlocked;
        for (std::size_t row = 0; row < out.shape(0); ++row) {
          key.decrypt(&words(row, 0, 0), words.shape(1), folds, scale, &out(row, 0));
        }
      }, "words"_a, "folds"_a, "scale"_a, "out"_a.noconvert());
}
