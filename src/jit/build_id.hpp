#pragma once

#include <string>

namespace softwarp::jit {

// The linker's hash of the file that holds this code, LLVM included. Cached code suits only the build that made it.
const std::string& build_id();

}  // namespace softwarp::jit
