#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "../arrays.hpp"
#include "keys.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace veilface;
using namespace veilface::matching;

NB_MODULE(_matching, module) {
  module.attr("MODULI") = nb::make_tuple(kQ.value, kP.value);
  module.attr("BACKENDS") = Arithmetic::supported();

  nb::class_<Stack>(module, "Stack")
      .def("__init__", [](Stack* self, std::string_view backend, Array<const u64, -1, 2, kDegree> words) {
        nb::gil_scoped_release unlocked;
        new (self) Stack(Arithmetic::named(backend), {words.data(), words.size()});
      }, "backend"_a, "words"_a);

  nb::class_<Keys>(module, "Keys")
      .def("__init__", [](Keys* self, std::string_view backend, Array<const u64, -1, 2, 2, kDegree> words) {
        nb::gil_scoped_release unlocked;
        new (self) Keys(Arithmetic::named(backend), {words.data(), words.size()});
      }, "backend"_a, "words"_a)
      .def("rotations", [](const Keys& keys, Array<const u64, 2, kDegree> probe, std::size_t step, std::size_t depth,
                           std::size_t threads) {
        nb::gil_scoped_release unlocked;
        return keys.rotations(probe.data(), step, depth, threads);
      }, "probe"_a, "step"_a, "depth"_a, "threads"_a)
      .def("relinearise", [](const Keys& keys, Array<const u64, -1, 3, kDegree> sums, std::size_t folds,
                      Array<u64, -1, 2, kDegree> out) {
        require(sums.shape(0) == out.shape(0));
        nb::gil_scoped_release unlocked;
        for (std::size_t row = 0; row < out.shape(0); ++row) keys.relinearise(&sums(row, 0, 0), folds, &out(row, 0, 0));
      }, "sums"_a, "folds"_a, "out"_a.noconvert());

  module.def("multiply_accumulate", [](const std::vector<const Stack*>& blocks, const std::vector<const Stack*>& probes,
                                       Array<u64, -1, -1, 3, kDegree> out) {
    nb::gil_scoped_release unlocked;
    multiply_accumulate(blocks, probes, {out.data(), out.size()});
  }, "blocks"_a, "probes"_a, "out"_a.noconvert());

  module.def("add_slots", [](std::string_view backend, Array<const double, -1, 2 * kSlots> slots, double scale,
                             Array<u64, -1, 2, kDegree> words) {
    require(slots.shape(0) == words.shape(0));
    nb::gil_scoped_release unlocked;
    const Arithmetic& arithmetic = Arithmetic::named(backend);
    require_reduced(words.data(), words.size());
    bool fit = true;
    for (std::size_t row = 0; row < words.shape(0); ++row) {
      fit &= arithmetic.add_slots(&slots(row, 0), scale, &words(row, 0, 0));
    }
    if (!fit) throw std::invalid_argument("the slots are too large to encode");
  }, "backend"_a, "slots"_a, "scale"_a, "words"_a.noconvert());
}
