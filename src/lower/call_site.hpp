#pragma once

#include "lower/linked_modules.hpp"
#include "ptx/body.hpp"

namespace softwarp::lower {

// The parts of a call instruction.
struct CallSite {
  std::span<const ptx::Operand> results;
  const ptx::Operand* target = nullptr;  // a function, or a register with one's address
  std::span<const ptx::Operand> arguments;
  std::vector<Definition> callees;  // each has a body, or is built in
};

// Throws if the call is malformed, or names a function that is nowhere.
CallSite read_call(const LinkedModules& program, uint32_t module, const ptx::Body& body, const ptx::Instruction& call);

}  // namespace softwarp::lower
