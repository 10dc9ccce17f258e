#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "kernel.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace veilface::matching;

using Ciphertexts = nb::ndarray<const std::uint64_t, nb::shape<-1, 2, kDegree>, nb::c_contig, nb::device::cpu>;
using Sum = nb::ndarray<std::uint64_t, nb::shape<-1, -1, 3, kDegree>, nb::c_contig, nb::device::cpu>;

NB_MODULE(_matching, module) {
  module.attr("MODULUS") = kModulus;

  nb::class_<Stack>(module, "Stack")
      .def(
          "__init__",
          [](Stack* self, const Ciphertexts& words) {
            nb::gil_scoped_release unlocked;
            new (self) Stack({words.data(), words.size()});
          },
          "words"_a)
      .def_prop_ro("depth", &Stack::depth);

  module.def(
      "multiply_accumulate",
      [](const std::vector<const Stack*>& blocks, const std::vector<const Stack*>& probes, const Sum& out) {
        nb::gil_scoped_release unlocked;
        multiply_accumulate(blocks, probes, {out.data(), out.size()});
      },
      "blocks"_a, "probes"_a, "out"_a.noconvert());
}
