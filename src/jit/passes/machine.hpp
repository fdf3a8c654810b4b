#pragma once

#include "ir/ir.hpp"

namespace softwarp::jit {

// What passes may know of the target. A value is computed in parts of `lanes` lanes.
struct Machine {
  // Which bytes one instruction multiplies and sums: unsigned by signed ones, or two of a kind.
  enum class Dots : uint8_t { None, Mixed, Alike };

  unsigned lanes = 8;
  unsigned registers = 16;
  bool has_mask_registers = false;  // and with them cheap masked stores of any width, and scatters
  bool embeds_rounding = false;     // binary32 instructions name their own rounding mode
  bool has_gpu_floats = true;       // see support/host/processor.hpp
  Dots dots = Dots::None;

  unsigned parts() const { return ir::kWarpSize / lanes; }
};

}  // namespace softwarp::jit
