#pragma once

#include <cstddef>
#include <cstring>

namespace veilface {

// Zeroes memory that is about to be given up, which the compiler would otherwise skip.
static inline void wipe(void* memory, std::size_t size) {
  std::memset(memory, 0, size);
  asm volatile("" : : "r"(memory) : "memory");
}

// A value that is wiped when it goes out of scope, however that happens.
template <class T>
struct Secret : T {
  ~Secret() { wipe(static_cast<T*>(this), sizeof(T)); }
};

}  // namespace veilface
