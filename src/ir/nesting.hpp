// Dynamic parallelism: what kernels ask of the device through Routine::Nest.
#pragma once

#include <cstdint>
#include <string_view>

namespace softwarp::ir {

enum class NestingRequest : uint32_t {
  Prepare,  // kernel, grid's x and y, grid's z and block's x, block's y and z, shared bytes; gives the arguments'
            // buffer
  Launch,   // that buffer, stream
  Copy,     // to, from, bytes, kind, stream
  Fill,     // to, byte, bytes, stream
  PeekError,
  TakeError,
};

// A program that may launch kernels has this variable, with the address of each of its kernels.
constexpr std::string_view kKernelAddresses = "__softwarp_kernel_addresses";

}  // namespace softwarp::ir
