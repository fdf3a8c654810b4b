#pragma once

#include <functional>

#include "exec/observer.hpp"

namespace softwarp::profile {

// Turns profiling on, and names the folder of a Journal for the counts.
constexpr const char* kFolderVariable = "SOFTWARP_PROFILE";

bool is_on();

// Calls `run` with an observer that counts what a launch does, on one thread, and writes the counts to the folder.
void profile_launch(const ir::Unit& unit, const std::function<void(exec::Observer&)>& run);

}  // namespace softwarp::profile
