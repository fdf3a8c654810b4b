#pragma once

#include <string>

#include "jit/passes/machine.hpp"

namespace softwarp::jit {

class InstructionSet;

// An object is to run here, and so uses only what the host has too.
enum class Output : uint8_t { Object, Assembly };

// A processor to compile for.
struct Target {
  const InstructionSet* instruction_set = nullptr;
  std::string triple;
  std::string cpu;
  std::string features;
  Machine machine;
};

// These take LLVM's name of a processor, or no name for the host. A program links only those that it calls.
Target x86_target(const std::string& cpu, Output output);
Target arm_target(const std::string& cpu, Output output);

}  // namespace softwarp::jit
