#include "refusals.hpp"

#include <cuda.h>

#include "support/check_table.hpp"

namespace softwarp::runtime {
namespace {

const CheckTable* table() {
  const void* found = nullptr;
  cuGetExportTable(&found, reinterpret_cast<const CUuuid*>(kCheckTableId.data()));
  return static_cast<const CheckTable*>(found);
}

constinit thread_local bool has_refusal = false;

// The others tell of the device's state, such as an earlier fault, and not of this call.
bool is_refusal(cudaError_t error) {
  return (error != cudaSuccess && error < cudaErrorNotReady && error != cudaErrorCudartUnloading) ||
         error == cudaErrorLaunchOutOfResources || error == cudaErrorCooperativeLaunchTooLarge ||
         error == cudaErrorInvalidClusterSize;
}

}  // namespace

cudaError_t note_result(const char* what, cudaError_t result) {
  const CheckTable* const checker = is_refusal(result) ? table() : nullptr;
  if (!checker) return result;
  // Asking for the name is no question of the program's.
  has_refusal = false;
  checker->refused(what, cudaGetErrorName(result));
  has_refusal = true;
  return result;
}

void note_question(cudaError_t error) {
  if (!has_refusal || error == cudaSuccess) return;
  has_refusal = false;
  table()->asked();
}

}  // namespace softwarp::runtime
