// What a kernel would ask of a GPU, where that is more than it asks of Softwarp.
#pragma once

#include "image/machine_code.hpp"
#include "lower/program.hpp"

namespace softwarp::device {

struct Demands {
  // For each thread. Unless the count is a cubin's, it is an estimate that errs low.
  uint32_t registers = 0;
  bool knows_registers = false;
  bool uses_heap = false;
  bool uses_printf = false;
  // It recurses or calls alloca, so that a GPU cannot work out how much stack it needs. Only known if is_vigilant().
  bool has_open_stack = false;

  // How many of its threads a multiprocessor has registers for.
  uint32_t threads_in_registers() const;
  // What Softwarp gives each thread, under a context's limit.
  uint32_t stack_bytes(uint32_t limit) const;
};

// `prepared` is the kernel after ir::prepare.
Demands find_demands(const lower::Program& program, size_t kernel, const ir::Unit& prepared,
                     const image::MachineCode& machine_code);

}  // namespace softwarp::device
