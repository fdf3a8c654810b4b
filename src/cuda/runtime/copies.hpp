// The runtime's ways to describe a copy, in the driver's terms. Calls and graph nodes share them.
#pragma once

#include "api.hpp"

namespace softwarp::runtime {

struct LinearCopy {
  void* destination;
  const void* source;
  size_t bytes;
  cudaMemcpyKind kind;
};

LinearCopy to_symbol(const void* symbol, const void* source, size_t bytes, size_t offset, cudaMemcpyKind kind);
LinearCopy from_symbol(void* destination, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind);

CUDA_MEMCPY3D to_driver(const LinearCopy& copy);
CUDA_MEMCPY3D to_driver(const cudaMemcpy3DParms& copy);
cudaMemcpy3DParms to_runtime(const CUDA_MEMCPY3D& copy);

}  // namespace softwarp::runtime
