// Versions and the texts of statuses. libcublas and libcublasLt each have them, and each major version its own.
#include <cublasLt.h>

#include <cstddef>

#ifdef SOFTWARP_BLAS_LT
#define NAMED(name) cublasLt##name
#else
#define NAMED(name) cublas##name
#endif

namespace {

constexpr int kMajor = SOFTWARP_BLAS_MAJOR;
constexpr int kMinor = kMajor == 12 ? 9 : 0;
constexpr int kVersion = kMajor * 10000 + kMinor * 100;

struct StatusText {
  const char* name;
  const char* description;
};

// Programs compare these texts, so they are cuBLAS's own.
StatusText text_of(cublasStatus_t status) {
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
  return {"unrecognized status", "unrecognized status"};
}

}  // namespace

const char* NAMED(GetStatusName)(cublasStatus_t status) { return text_of(status).name; }
const char* NAMED(GetStatusString)(cublasStatus_t status) { return text_of(status).description; }
size_t NAMED(GetCudartVersion)() { return kMajor * 1000 + kMinor * 10; }

cublasStatus_t NAMED(GetProperty)(libraryPropertyType type, int* value) {
  if (value == nullptr || (type != MAJOR_VERSION && type != MINOR_VERSION && type != PATCH_LEVEL)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *value = type == MAJOR_VERSION ? kMajor : type == MINOR_VERSION ? kMinor : 0;
  return CUBLAS_STATUS_SUCCESS;
}

#ifdef SOFTWARP_BLAS_LT
size_t cublasLtGetVersion() { return kVersion; }
#else
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* version) {
  if (version == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  *version = kVersion;
  return CUBLAS_STATUS_SUCCESS;
}
#endif
