// What a GPU would make of an image, beyond the PTX that Softwarp takes from it.
#pragma once

#include <span>

#include "image/fatbin.hpp"

namespace softwarp::image {

struct MachineCode {
  // Why a GPU would find no code for itself, though there is PTX in a cubin's line information. Mostly empty.
  std::string misfit;
  // Each image has a cubin, so ptxas has accepted the PTX.
  bool is_assembled = false;
  bool limits_registers = false;
  RegisterCounts registers;          // from the cubins that the device would run
  RegisterCounts foreign_registers;  // from those for other architectures
};

// Throws if an image is damaged. Unpacking a foreign cubin takes time, so it is done only when wanted.
MachineCode survey_machine_code(std::span<const Bytes> images, unsigned arch, bool wants_foreign);

}  // namespace softwarp::image
