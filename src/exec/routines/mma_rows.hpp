// The shapes of mma that programs spend their time in, with the general routine's bits.
#pragma once

#include "exec/lanes.hpp"

namespace softwarp::exec {

// Products that share an operand can share its unpacking.
struct MmaSteps {
  // An unpacked fragment takes as many Lanes as its registers do, and may overwrite them.
  using Unpack = void (*)(const Lanes* registers, Lanes* unpacked);
  // Floats need the default floating-point environment.
  using Multiply = void (*)(ir::MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* d);

  Unpack unpack_a;
  Unpack unpack_b;
  Multiply multiply;
};

// All null for any other shape.
MmaSteps mma_steps(ir::MmaShape shape);

}  // namespace softwarp::exec
