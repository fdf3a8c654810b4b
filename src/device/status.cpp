#include "device/status.hpp"

#include <new>

namespace softwarp::device {

void refuse(CUresult result) { throw Refusal(result, ""); }

CUresult result_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->result();
  if (dynamic_cast<const std::bad_alloc*>(&error)) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto* ours = dynamic_cast<const Error*>(&error);
  switch (ours ? ours->failure() : Failure::Internal) {
    case Failure::InvalidInput: return CUDA_ERROR_INVALID_VALUE;
    case Failure::InvalidPtx: return CUDA_ERROR_INVALID_PTX;
    case Failure::Unsupported:
    case Failure::Limit: return CUDA_ERROR_NOT_SUPPORTED;
    case Failure::OutOfMemory: return CUDA_ERROR_OUT_OF_MEMORY;
    case Failure::IllegalAddress: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Failure::MisalignedAddress: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Failure::IllegalInstruction: return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case Failure::InvalidPc: return CUDA_ERROR_INVALID_PC;
    case Failure::StackOverflow: return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case Failure::Trap: return CUDA_ERROR_LAUNCH_FAILED;
    case Failure::Assertion: return CUDA_ERROR_ASSERT;
    case Failure::Deadlock:
    case Failure::Timeout: return CUDA_ERROR_LAUNCH_TIMEOUT;
    default: return CUDA_ERROR_UNKNOWN;
  }
}

}  // namespace softwarp::device
