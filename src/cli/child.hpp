#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace softwarp::cli {

// Does the work in a process of its own, which may change its environment and load a driver, and returns the result.
// Throws, naming `what`, if that fails or crashes. The caller must have no other threads.
std::string in_child_process(std::string_view what, const std::function<std::string()>& work);

// What a shell command prints.
std::string output_of(const char* command);

}  // namespace softwarp::cli
