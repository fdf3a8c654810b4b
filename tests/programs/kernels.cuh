#pragma once

#include <unistd.h>

#include "check.hpp"

[[maybe_unused]] static __global__ void add(int* values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

// Appends a decimal digit, so that the number shows in which order things ran.
[[maybe_unused]] static __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

namespace {

// Holds a stream up until it is opened. Each file has its own, as it has its own `append`.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) {
    // A GPU loads a kernel at its first launch, and may wait for the device to be idle to do so.
    cudaFuncAttributes unused;
    OK(cudaFuncGetAttributes(&unused, append));
    OK(cudaLaunchHostFunc(stream, wait, &open_));
  }
  void open() { __atomic_store_n(&open_, true, __ATOMIC_RELEASE); }

 private:
  static void wait(void* open) {
    while (!__atomic_load_n(static_cast<bool*>(open), __ATOMIC_ACQUIRE)) usleep(100);
  }
  bool open_ = false;
};

}  // namespace
