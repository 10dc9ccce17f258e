// A stand-in for libcuda.so.1 that runs the real kernel source on the CPU, under the real host code and bindings.
//
// It is stricter than a GPU where that finds bugs: queued work waits for the stream's synchronisation, a copy
// must be between pinned and device memory, fresh memory holds junk, and each thread needs the context.
#include <elf.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <tuple>

#include "threads.hpp"
// After threads.hpp, which gives it CUDA's vocabulary.
#include "kernels.cu"

namespace {

enum Status { kSuccess = 0, kInvalidValue = 1, kInvalidImage = 200, kInvalidContext = 201, kNotFound = 500, kLaunchFailed = 719 };

using Allocations = std::map<char*, std::size_t>;
Allocations device, pinned;
std::vector<std::function<bool()>> queue;
std::string image;
int context;
thread_local bool has_context;
unsigned launches;

bool holds(const Allocations& allocations, const void* start, std::size_t size) {
  auto found = allocations.upper_bound(static_cast<char*>(const_cast<void*>(start)));
  if (found == allocations.begin()) return false;
  --found;
  return static_cast<const char*>(start) + size <= found->first + found->second;
}

int allocate(Allocations& allocations, char** out, std::size_t size) {
  if (!has_context) return kInvalidContext;
  allocations[*out = static_cast<char*>(std::memset(std::malloc(size), 0xA5, size))] = size;
  return kSuccess;
}

int release(Allocations& allocations, char* start) {
  if (!has_context) return kInvalidContext;
  if (!allocations.erase(start)) return kInvalidValue;
  std::free(start);
  return kSuccess;
}

int enqueue(bool valid, std::function<bool()> work) {
  if (!has_context) return kInvalidContext;
  if (!valid) return kInvalidValue;
  queue.push_back(std::move(work));
  return kSuccess;
}

int copy(void* to, const void* from, std::size_t size, bool upload) {
  const auto valid = [=] { return holds(upload ? device : pinned, to, size) && holds(upload ? pinned : device, from, size); };
  return enqueue(valid(), [=] { return valid() && std::memcpy(to, from, size); });
}

// Copies a launch's arguments, as the driver does. Gives nothing if a pointer is not the device's.
using Binder = std::function<void()> (*)(void**);

template <class... Parameters>
std::function<void()> bound(void (*kernel)(Parameters...), void** arguments) {
  const auto next = [&] { return *arguments++; };
  const std::tuple<Parameters...> values{*static_cast<Parameters*>(next())...};
  const auto fits = [](auto value) {
    if constexpr (std::is_pointer_v<decltype(value)>) return holds(device, value, 1);
    return true;
  };
  if (!std::apply([&](auto... each) { return (fits(each) && ...); }, values)) return nullptr;
  return [=] { std::apply(kernel, values); };
}

#define KERNEL(name) {#name, [](void** arguments) { return bound(veilface::newhope::name, arguments); }}
std::map<std::string, Binder> kernels = {KERNEL(lattice_encrypt), KERNEL(lattice_decrypt), KERNEL(lattice_compare)};

int load(void** module, const char* data) {
  if (std::memcmp(data, ELFMAG, SELFMAG)) return kInvalidImage;
  image.assign(data, reinterpret_cast<const Elf64_Ehdr*>(data)->e_shoff);
  *module = &image;
  return has_context ? kSuccess : kInvalidContext;
}

int launch(Binder* binder, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned, void*,
           void** arguments, void**) {
  ++launches;
  const auto body = (*binder)(arguments);
  // A GPU that computes nothing, for testing that the host notices.
  const bool broken = std::getenv("CUDA_SHIM_BROKEN");
  return enqueue(body && blocks && threads <= 1024, [=] { return broken || shim::launch(blocks, threads, body); });
}

int synchronise(void*) {
  bool right = true;
  for (const auto& work : queue) right = right && work();
  queue.clear();
  if (const char* flag = std::getenv("CUDA_SHIM_FAULT_FILE")) right = right && std::remove(flag) != 0;
  return !has_context ? kInvalidContext : right ? kSuccess : kLaunchFailed;
}

template <class Function>
void* entry(Function function) {
  return reinterpret_cast<void*>(+function);
}

const std::map<std::string, void*> kEntries = {
    {"cuInit", entry([](unsigned) { return 0; })},
    {"cuDriverGetVersion", entry([](int* version) { return *version = 13000, 0; })},
    {"cuDeviceGet", entry([](int* handle, int) { return *handle = 0; })},
    {"cuDeviceGetName", entry([](char* name, int, int) { return std::strcpy(name, "CPU shim"), 0; })},
    // Attribute 75 is the major compute capability.
    {"cuDeviceGetAttribute", entry([](int* value, int attribute, int) { return *value = attribute == 75 ? 9 : 0, 0; })},
    {"cuDevicePrimaryCtxRetain", entry([](void** out, int) { return *out = &context, 0; })},
    {"cuCtxSetCurrent", entry([](void* given) { return has_context = given == &context, 0; })},
    {"cuStreamCreate", entry([](void** stream, unsigned) { return *stream = &queue, 0; })},
    {"cuStreamSynchronize", entry(synchronise)},
    {"cuModuleLoadData", entry(load)},
    {"cuModuleGetFunction", entry([](Binder** out, void*, const char* name) -> int {
       if (!kernels.contains(name) || image.find(std::string(".text.") + name + '\0') == image.npos) return kNotFound;
       return *out = &kernels[name], kSuccess;
     })},
    {"cuMemAlloc", entry([](char** out, std::size_t size) { return allocate(device, out, size); })},
    {"cuMemFree", entry([](char* start) { return release(device, start); })},
    {"cuMemHostAlloc", entry([](char** out, std::size_t size, unsigned) { return allocate(pinned, out, size); })},
    {"cuMemFreeHost", entry([](char* start) { return release(pinned, start); })},
    {"cuMemcpyHtoDAsync", entry([](void* to, void* from, std::size_t size, void*) { return copy(to, from, size, true); })},
    {"cuMemcpyDtoHAsync", entry([](void* to, void* from, std::size_t size, void*) { return copy(to, from, size, false); })},
    {"cuMemsetD8Async", entry([](void* start, unsigned char value, std::size_t size, void*) {
       return enqueue(holds(device, start, size), [=] { return std::memset(start, value, size) != nullptr; });
     })},
    {"cuLaunchKernel", entry(launch)},
};

}  // namespace

extern "C" int cuGetProcAddress_v2(const char* name, void** function, int, std::uint64_t, int*) {
  const auto found = kEntries.find(name);
  *function = found == kEntries.end() ? nullptr : found->second;
  return kSuccess;
}

// For the tests.
extern "C" unsigned shim_launches() { return launches; }

extern "C" bool shim_device_holds(const char* bytes, std::size_t size) {
  for (const auto& [start, length] : device) {
    if (memmem(start, length, bytes, size)) return true;
  }
  return false;
}
