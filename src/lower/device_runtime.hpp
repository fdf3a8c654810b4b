// The functions of NVIDIA's device runtime library that synchronise a grid, which Numba calls. It has no PTX for them.
#pragma once

#include "ptx/module.hpp"

namespace softwarp::lower {

bool wants_device_runtime(const ptx::Module& module);

// A module that defines them weakly.
extern const std::string_view kDeviceRuntime;

}  // namespace softwarp::lower
