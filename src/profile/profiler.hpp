#pragma once

#include <functional>

#include "exec/observer.hpp"
#include "lower/program.hpp"

namespace softwarp::profile {

// Turns profiling on, and names the folder of a Journal for the counts.
constexpr const char* kFolderVariable = "SOFTWARP_PROFILE";
// Set as well if coverage is wanted.
constexpr const char* kCoverageVariable = "SOFTWARP_COVERAGE";

bool is_on();

// For coverage: writes the lines of all of a program's kernels to the folder, as never run.
void list_lines(const lower::Program& program);

// Calls `run` with an observer that counts what a launch does, on one thread, and writes the counts to the folder.
void profile_launch(const ir::Unit& unit, const exec::Launch& launch, const std::function<void(exec::Observer&)>& run);

}  // namespace softwarp::profile
