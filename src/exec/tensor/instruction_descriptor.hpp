// What a tcgen05.mma's 32-bit descriptor says.
#pragma once

#include "ir/tensor_cores.hpp"

namespace softwarp::exec {

struct InstructionDescriptor {
  // Faults, naming the field, if the instruction cannot have it.
  InstructionDescriptor(uint32_t bits, const ir::TmemProductUse& use);

  ir::ProductForm form;
  unsigned m = 0;  // of the whole pair
  unsigned n = 0;
  bool a_transposed = false;
  bool b_transposed = false;
  bool negates = false;
  unsigned metadata_column = 0;
  unsigned a_scale_byte = 0;
  unsigned b_scale_byte = 0;
};

}  // namespace softwarp::exec
