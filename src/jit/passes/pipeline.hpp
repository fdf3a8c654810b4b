#pragma once

#include <string_view>
#include <vector>

#include "ir/passes/passes.hpp"
#include "jit/passes/plan.hpp"

namespace softwarp::jit {

// Runs the JIT's passes on the plan's function, and fills in its flow, its uniform values and whether it flushes.
void run_pipeline(Plan& plan, const ir::PassWatcher& watcher = {});

std::vector<std::string_view> pass_names();

}  // namespace softwarp::jit
