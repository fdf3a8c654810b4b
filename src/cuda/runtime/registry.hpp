// The kernels and variables that a program's modules register before main, found by their addresses on the host.
#pragma once

#include <span>

#include "api.hpp"

namespace softwarp::runtime {

// `function` is the address of a kernel's host stub, or a handle. Its module is loaded when first needed.
CUkernel find_kernel(const void* function);
CUfunction find_function(const void* function);

// The host stub that find_function turns into `function`, or null.
const void* find_stub(CUfunction function);

// The storage of a __device__, __constant__ or __managed__ variable on the current device.
std::span<std::byte> find_variable(const void* symbol);
void* symbol_address(const void* symbol, size_t offset, size_t bytes);

}  // namespace softwarp::runtime
