// CUDA's threads on a CPU: a fiber for each, and __syncthreads as a switch to the next.
//
// A fiber runs alone from one barrier to the next, in rising order in even blocks and in falling order in odd
// ones. So a missing barrier gives wrong bytes here every time, where a GPU might get away with it.
#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>
#include <vector>

#define __global__
#define __shared__ static

struct Coordinate {
  unsigned x;
};
inline Coordinate threadIdx, blockIdx, blockDim;

namespace shim {

struct Fiber {
  static constexpr std::size_t kStackBytes = 64 << 10;
  ucontext_t context;
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  bool finished;
};

inline ucontext_t scheduler;
inline std::vector<Fiber> fibers;
inline std::function<void()> kernel;

inline void start(Fiber& fiber) {
  getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.get(), 0, Fiber::kStackBytes};
  fiber.context.uc_link = &scheduler;
  fiber.finished = false;
  makecontext(&fiber.context, [] { kernel(), fibers[threadIdx.x].finished = true; }, 0);
}

// False if some threads of a block waited at a barrier that others never reached.
inline bool launch(unsigned blocks, unsigned threads, std::function<void()> body) {
  kernel = std::move(body);
  blockDim.x = threads;
  fibers.resize(threads);
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (Fiber& fiber : fibers) start(fiber);
    for (unsigned finished = 0; finished < threads;) {
      for (unsigned turn = 0; turn < threads; ++turn) {
        threadIdx.x = blockIdx.x % 2 ? threads - 1 - turn : turn;
        swapcontext(&scheduler, &fibers[threadIdx.x].context);
        finished += fibers[threadIdx.x].finished;
      }
      if (finished && finished < threads) return false;
    }
  }
  return true;
}

}  // namespace shim

inline void __syncthreads() { swapcontext(&shim::fibers[threadIdx.x].context, &shim::scheduler); }
inline void atomicOr(unsigned* target, unsigned value) { *target |= value; }
