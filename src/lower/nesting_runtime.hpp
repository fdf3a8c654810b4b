// The part of libcudadevrt that serves dynamic parallelism, as CUDA 12 defines it.
#pragma once

#include <string_view>

#include "ptx/module.hpp"

namespace softwarp::lower {

bool wants_nesting_runtime(const ptx::Module& module);
// PTX with weak definitions.
std::string_view nesting_runtime();

}  // namespace softwarp::lower
