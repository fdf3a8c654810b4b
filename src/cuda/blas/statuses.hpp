// What libcublas and libcublasLt both have.
#pragma once

#include <cublas_v2.h>

#include "shim/entry.hpp"

namespace softwarp::blas {

constexpr shim::Statuses kBlasStatuses = {CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_INVALID_VALUE,
                                          CUBLAS_STATUS_NOT_SUPPORTED,   CUBLAS_STATUS_EXECUTION_FAILED,
                                          CUBLAS_STATUS_ALLOC_FAILED,    CUBLAS_STATUS_INTERNAL_ERROR};

inline int minor_version() { return shim::kCudaMajor == 12 ? 9 : 0; }
inline int version() { return shim::kLibraryMajor * 10000 + minor_version() * 100; }
inline int cudart_version() { return shim::kCudaMajor * 1000 + minor_version() * 10; }
inline void get_property(libraryPropertyType part, int* value) {
  shim::give_version_part(minor_version(), part, value);
}

struct StatusText {
  const char* name;
  const char* description;
};

// Programs compare these texts, so they are cuBLAS's own.
inline StatusText text_of(cublasStatus_t status) {
#define STATUS(name, description)                                         \
  case CUBLAS_STATUS_##name: return { "CUBLAS_STATUS_" #name, description \
    }
  switch (status) {
    STATUS(SUCCESS, "success");
    STATUS(NOT_INITIALIZED, "the library was not initialized");
    STATUS(ALLOC_FAILED, "the resource allocation failed");
    STATUS(INVALID_VALUE, "an unsupported value or parameter was passed to the function");
    STATUS(ARCH_MISMATCH, "the function requires an architectural feature absent from the device");
    STATUS(MAPPING_ERROR, "an access to GPU memory space failed");
    STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU");
    STATUS(INTERNAL_ERROR, "an internal operation failed");
    STATUS(NOT_SUPPORTED, "the requested functionality is not supported");
    STATUS(LICENSE_ERROR, "the license check failed");
  }
#undef STATUS
  return {"unrecognized status", "unrecognized status"};
}

}  // namespace softwarp::blas
