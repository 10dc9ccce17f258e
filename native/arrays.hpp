// What the Python modules share: the arrays that they take, and the check of their sizes.
#pragma once

#include <nanobind/ndarray.h>

#include <stdexcept>

namespace veilface {

template <class T, nanobind::ssize_t... kShape>
using Array = nanobind::ndarray<T, nanobind::shape<kShape...>, nanobind::c_contig, nanobind::device::cpu>;

inline void require(bool fits) {
  if (!fits) throw std::invalid_argument("an argument has the wrong size");
}

}  // namespace veilface
