#include <new>
#include <utility>

#include "api.hpp"
#include "refusals.hpp"
#include "support/error.hpp"

using namespace softwarp::runtime;

constinit thread_local ThreadState softwarp::runtime::this_thread;

cudaError_t softwarp::runtime::record(cudaError_t error) {
  if (error != cudaSuccess && error != cudaErrorNotReady) this_thread.last_error = error;
  return error;
}

cudaError_t softwarp::runtime::record_exception() {
  try {
    throw;
  } catch (cudaError_t error) {
    return record(error);
  } catch (const std::bad_alloc&) {
    return record(cudaErrorMemoryAllocation);
  } catch (const std::exception& error) {
    report(error.what());
    return record(cudaErrorUnknown);
  }
}

extern "C" void softwarp_record_error(int error) { record(as<cudaError_t>(error)); }

cudaError_t cudaGetLastError() {
  note_question(this_thread.last_error);
  return std::exchange(this_thread.last_error, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() {
  note_question(this_thread.last_error);
  return this_thread.last_error;
}

constexpr const char* kUnrecognized = "unrecognized error code";

const char* cudaGetErrorName(cudaError_t error) {
  note_question(error);
  switch (error) {
    case cudaSuccess: return "cudaSuccess";
#define NAME(name) \
  case name: return #name;
#include "error_names.inc"
  }
  return kUnrecognized;
}

// Programs compare these texts, so the errors that Softwarp gives have the usual ones, here or in the driver.
const char* cudaGetErrorString(cudaError_t error) {
  note_question(error);
  switch (error) {
    case cudaErrorCudartUnloading: return "driver shutting down";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidHostPointer: return "invalid host pointer";
    case cudaErrorInvalidDevicePointer: return "invalid device pointer";
    case cudaErrorInvalidTexture: return "invalid texture reference";
    case cudaErrorInvalidChannelDescriptor: return "invalid channel descriptor";
    case cudaErrorInvalidMemcpyDirection: return "invalid copy direction for memcpy";
    case cudaErrorInvalidFilterSetting: return "linear filtering not supported for non-float type";
    case cudaErrorInvalidNormSetting: return "read as normalized float not supported for data type";
    case cudaErrorInsufficientDriver: return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorDevicesUnavailable: return "CUDA-capable device(s) is/are busy or unavailable";
    case cudaErrorMissingConfiguration: return "__global__ function call is not configured";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidKernelImage: return "device kernel image is invalid";
    case cudaErrorNoKernelImageForDevice: return "no kernel image is available for execution on the device";
    case cudaErrorUnsupportedLimit: return "limit is not supported on this architecture";
    case cudaErrorPeerAccessUnsupported: return "peer access is not supported between these two devices";
    case cudaErrorInvalidPtx: return "a PTX JIT compilation failed";
    case cudaErrorUnsupportedPtxVersion: return "the provided PTX was compiled with an unsupported toolchain.";
    case cudaErrorFileNotFound: return "file not found";
    case cudaErrorOperatingSystem: return "OS call failed or operation not supported on this OS";
    case cudaErrorLossyQuery: return "attempted introspection would be semantically lossy";
    case cudaErrorIllegalState: return "the operation cannot be performed in the present state";
    case cudaErrorLaunchOutOfResources: return "too many resources requested for launch";
    case cudaErrorLaunchTimeout: return "the launch timed out and was terminated";
    case cudaErrorPeerAccessAlreadyEnabled: return "peer access is already enabled";
    case cudaErrorPeerAccessNotEnabled: return "peer access has not been enabled";
    case cudaErrorSetOnActiveProcess: return "cannot set while device is active in this process";
    case cudaErrorContextIsDestroyed: return "context is destroyed";
    case cudaErrorHostMemoryAlreadyRegistered: return "part or all of the requested memory range is already mapped";
    case cudaErrorHostMemoryNotRegistered: return "pointer does not correspond to a registered memory region";
    case cudaErrorHardwareStackError: return "hardware stack error";
    case cudaErrorIllegalInstruction: return "an illegal instruction was encountered";
    case cudaErrorMisalignedAddress: return "misaligned address";
    case cudaErrorInvalidAddressSpace: return "operation not supported on global/shared address space";
    case cudaErrorInvalidPc: return "invalid program counter";
    case cudaErrorCooperativeLaunchTooLarge: return "too many blocks in cooperative launch";
    case cudaErrorNotPermitted: return "operation not permitted";
    case cudaErrorStreamCaptureUnsupported: return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated: return "operation failed due to a previous error during capture";
    case cudaErrorStreamCaptureMerge: return "operation would result in a merge of separate capture sequences";
    case cudaErrorStreamCaptureUnmatched: return "capture was not ended in the same stream as it began";
    case cudaErrorStreamCaptureUnjoined: return "capturing stream has unjoined work";
    case cudaErrorStreamCaptureIsolation: return "dependency created on uncaptured work in another stream";
    case cudaErrorStreamCaptureImplicit:
      return "operation would make the legacy stream depend on a capturing blocking stream";
    case cudaErrorCapturedEvent: return "operation not permitted on an event last recorded in a capturing stream";
    case cudaErrorStreamCaptureWrongThread:
      return "attempt to terminate a thread-local capture sequence from another thread";
    case cudaErrorGraphExecUpdateFailure:
      return "the graph update was not performed because it included changes which violated constraints specific to "
             "instantiated graph update";
    case cudaErrorInvalidClusterSize: return "a kernel launch error has occurred due to cluster misconfiguration";
    case cudaErrorUnknown: return "unknown error";
    default: break;
  }
  const char* name = cudaGetErrorName(error);
  const char* text = nullptr;
  return name != kUnrecognized && cuGetErrorString(static_cast<CUresult>(error), &text) == CUDA_SUCCESS ? text : name;
}

FORWARD_WITHOUT_CONTEXT(cudaLogsRegisterCallback, 3, cuLogsRegisterCallback)
FORWARD_WITHOUT_CONTEXT(cudaLogsUnregisterCallback, 1, cuLogsUnregisterCallback)
FORWARD_WITHOUT_CONTEXT(cudaLogsCurrent, 2, cuLogsCurrent)
FORWARD_WITHOUT_CONTEXT(cudaLogsDumpToFile, 3, cuLogsDumpToFile)
FORWARD_WITHOUT_CONTEXT(cudaLogsDumpToMemory, 4, cuLogsDumpToMemory)
