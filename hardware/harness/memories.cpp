// Gives the integer multiplier its two memories, and runs it once. hardware/multiplier.py calls this.
#include <vector>

#include "model.hpp"

extern "C" {

void* create(int seed) { return new Model(seed); }

void destroy(Model* model) { delete model; }

void reset(Model* model) {
  Vcore& top = *model->top;
  top.reset = 1, top.start = 0;
  for (const bool level : {false, true}) top.clk = level, top.eval();
  top.reset = 0;
}

// Gives the cycles, or -1 if the core reports a fault, or -2 if it outlasts `patience` or writes outside a memory.
// The digits' memory starts at address `base`. `trace` becomes a hash of every address and write strobe, cycle by
// cycle.
std::int64_t run(Model* model, const std::uint64_t* arguments, std::uint32_t* digits, std::size_t base,
                 std::size_t size, std::size_t spectra_size, std::int64_t patience, std::uint64_t* trace) {
  Vcore& top = *model->top;
  top.terms = static_cast<SData>(*arguments++), top.doubled = static_cast<CData>(*arguments++);
  for (IData* port : {&top.x_digits, &top.b_digits, &top.noise_digits, &top.modulus_digits}) {
    *port = static_cast<IData>(*arguments++);
  }
  for (QData* port : {&top.x, &top.b, &top.noise, &top.modulus, &top.reciprocal, &top.scratch, &top.out}) {
    *port = base + *arguments++;
  }
  std::vector<std::uint64_t> spectra(spectra_size, 0x5555'5555'5555'5555);
  for (std::int64_t cycle = 0; cycle <= patience; ++cycle) {
    if (cycle && !top.busy) return top.fault ? -1 : cycle;
    top.start = cycle == 0;
    top.clk = 0, top.eval();
    // It reads in every cycle, and ignores what it did not need.
    const IData digit = digits[(top.read_address - base) % size], addend = digits[(top.addend_address - base) % size];
    const QData spectrum = spectra[top.spectrum_address % spectra_size];
    if ((top.write && top.write_address - base >= size) || (top.spectrum_write && top.spectrum_address >= spectra_size))
      return -2;
    if (top.write) digits[top.write_address - base] = top.write_digit;
    if (top.spectrum_write) spectra[top.spectrum_address] = top.spectrum_out;
    for (const QData seen : {top.read_address, top.addend_address, top.write_address, QData{top.spectrum_address},
                             static_cast<QData>(2 * top.write + top.spectrum_write)}) {
      *trace = (*trace ^ seen) * 0x100000001B3;
    }
    top.clk = 1, top.eval();
    top.read_digit = digit, top.addend_digit = addend, top.spectrum_in = spectrum;
  }
  return -2;
}
}
