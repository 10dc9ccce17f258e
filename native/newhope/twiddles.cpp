#include "twiddles.hpp"

namespace veilface::newhope {

constinit const Twiddles kTwiddles = [] {
  Twiddles table{};
  for (int i = 0; i < kMaxN; ++i) {
    table.forward[i] = constant(power(kRoot, reversed(i, kMaxLogN)));
    table.inverse[i] = constant(power(kRoot, 2 * kMaxN - reversed(i, kMaxLogN)));
  }
  return table;
}();

}  // namespace veilface::newhope
