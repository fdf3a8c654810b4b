// From a Plan to machine code, and from machine code to something that runs.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jit/passes/plan.hpp"
#include "jit/targets/target.hpp"

namespace softwarp::jit {

// The processor that SOFTWARP_CPU names, or else the host.
const Target& target(Output output = Output::Object);

// Starts LLVM, the first time.
void require_llvm();

std::string generate(const Plan& plan, const Target& target, Output output);

std::unique_ptr<exec::Code> load_object(std::string_view object, const std::string& kernel_name);

}  // namespace softwarp::jit
