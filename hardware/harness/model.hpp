// A Verilated core, whose registers start with random values, as a chip's do.
#pragma once

#include <cstdint>
#include <memory>

#include "Vcore.h"

struct Model {
  explicit Model(int seed) {
    context.randReset(2);
    context.randSeed(seed);
    top = std::make_unique<Vcore>(&context);
  }

  VerilatedContext context;
  std::unique_ptr<Vcore> top;
};
