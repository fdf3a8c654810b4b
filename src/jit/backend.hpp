// From a Plan to machine code, and from machine code to something that runs.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jit/passes/plan.hpp"

namespace softwarp::jit {

enum class Output : uint8_t { Object, Assembly };

// The processor that SOFTWARP_CPU names, or else the host. An object is to run here, and so uses only what both have.
struct Target {
  std::string cpu;
  std::string features;
  Machine machine;
};
const Target& target(Output output = Output::Object);

// Starts LLVM, the first time.
void require_llvm();

std::string generate(const Plan& plan, Output output);

std::unique_ptr<exec::Code> load_object(std::string_view object, const std::string& kernel_name);

}  // namespace softwarp::jit
