#include "portable.hpp"

#include "scheme.hpp"

namespace veilface::newhope {

constinit const Backend kPortable = Scheme<Portable>::backend();

}  // namespace veilface::newhope
