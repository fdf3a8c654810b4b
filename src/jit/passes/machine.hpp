#pragma once

#include "ir/ir.hpp"

namespace softwarp::jit {

// What the target's vector registers are like. A value is computed in parts of `lanes` lanes.
struct Machine {
  unsigned lanes = 8;
  unsigned registers = 16;
  bool has_avx512 = false;
  bool has_vnni = false;

  unsigned parts() const { return ir::kWarpSize / lanes; }
};

}  // namespace softwarp::jit
