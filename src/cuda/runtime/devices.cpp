// Devices, and the contexts that the runtime manages behind them.
#include <map>
#include <mutex>
#include <set>

#include "api.hpp"
#include "arrays.hpp"

namespace softwarp::runtime {
namespace {

// The runtime holds one reference to each primary context that it has used.
class PrimaryContexts {
 public:
  CUcontext activate(int device) {
    unsigned flags = 0;
    int active = 0;
    const std::scoped_lock lock(mutex_);
    check(cuDevicePrimaryCtxGetState(device, &flags, &active));
    require(!lost_.contains(device), cudaErrorDevicesUnavailable);
    CUcontext& context = contexts_[device];
    if (context != nullptr && active) return context;
    const bool was_reset = context != nullptr;
    check(cuDevicePrimaryCtxRetain(&context, device));
    if (was_reset) check(cuDevicePrimaryCtxRelease(device));
    return context;
  }

  // A GPU whose kernel has faulted is lost to the process, so a program that counts on a cure must fail here too.
  void reset(int device) {
    const CUresult state = cuCtxSynchronize_v2(activate(device));
    const std::scoped_lock lock(mutex_);
    if (state >= CUDA_ERROR_ILLEGAL_ADDRESS && state <= CUDA_ERROR_LAUNCH_FAILED) lost_.insert(device);
    check(cuDevicePrimaryCtxReset(device));
  }

  int device_of(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [device, primary] : contexts_) {
      if (primary == context) return device;
    }
    throw cudaErrorContextIsDestroyed;
  }

 private:
  std::mutex mutex_;
  std::map<int, CUcontext> contexts_;
  std::set<int> lost_;
};

// Never destroyed: static destructors and other threads call the runtime while the process exits.
PrimaryContexts& primaries() {
  static auto* const instance = new PrimaryContexts;
  return *instance;
}

int current_device() {
  CUdevice device = 0;
  if (cuCtxGetDevice(&device) == CUDA_SUCCESS) return device;
  CUcontext context = current_context();
  return context == nullptr ? this_thread.device : primaries().device_of(context);
}

void set_flags(int device, unsigned flags) {
  require((flags & ~cudaDeviceMask) == 0 && std::popcount(flags & cudaDeviceScheduleMask) <= 1);
  check(cuDevicePrimaryCtxSetFlags(device, flags & ~cudaDeviceMapHost));
}

}  // namespace

void initialize_driver() { check(cuInit(0)); }

void initialize_context() {
  // In a callback, the driver says which calls are allowed.
  if (CUcontext current = nullptr; cuCtxGetCurrent(&current) == CUDA_ERROR_NOT_PERMITTED) return;
  CUdevice device = 0;
  if (cuCtxGetDevice(&device) == CUDA_SUCCESS) return;
  initialize_driver();
  check(cuCtxSetCurrent(primary_context(current_device())));
}

CUcontext current_context() {
  CUcontext context = nullptr;
  check(cuCtxGetCurrent(&context));
  return context;
}

CUcontext primary_context(int device) { return primaries().activate(device); }

}  // namespace softwarp::runtime

using namespace softwarp::runtime;

cudaError_t cudaDriverGetVersion(int* version) { return record(as<cudaError_t>(cuDriverGetVersion(version))); }

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;  // many programs read it without looking at the result
  return enter<initialize_driver>([&] { return cuDeviceGetCount(count); });
}

cudaError_t cudaGetDevice(int* device) {
  return enter<initialize_driver>([&] { required(device) = current_device(); });
}

cudaError_t cudaSetDevice(int device) {
  return enter<initialize_driver>([&] {
    check(cuCtxSetCurrent(primary_context(device)));
    this_thread.device = device;
  });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return enter<initialize_driver>([&] {
    require((flags & ~cudaInitDeviceFlagsAreValid) == 0);
    if (flags != 0) set_flags(device, device_flags);
    primary_context(device);
  });
}

// Every device is always available, so the first of the list is the one to use.
cudaError_t cudaSetValidDevices(int* devices, int count) {
  return enter<initialize_driver>([&] {
    int present = 0;
    check(cuDeviceGetCount(&present));
    require(count == 0 || (count > 0 && count <= present && devices != nullptr));
    for (int i = 0; i < count; ++i) require(devices[i] >= 0 && devices[i] < present, cudaErrorInvalidDevice);
    this_thread.device = count == 0 ? 0 : devices[0];
  });
}

// The devices are all alike.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return enter<initialize_driver>([&] {
    require(wanted != nullptr);
    required(device) = 0;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return enter<initialize_driver>([&] { set_flags(current_device(), flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return enter<initialize_driver>([&] {
    int active = 0;
    if (cuCtxGetFlags(flags) != CUDA_SUCCESS) check(cuDevicePrimaryCtxGetState(current_device(), flags, &active));
    *flags |= cudaDeviceMapHost;
  });
}

cudaError_t cudaDeviceReset() {
  return enter<initialize_driver>([] {
    const int device = current_device();
    unsigned flags = 0;
    int active = 0;
    check(cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (!active) return;
    // Under a context of the program's own, only the runtime's state in that one would go, and it keeps none.
    CUcontext current = current_context();
    if (current == nullptr || current == primary_context(device)) primaries().reset(device);
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return enter([&] { return cuCtxEnablePeerAccess(primary_context(peer), flags); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return enter([&] { return cuCtxDisablePeerAccess(primary_context(peer)); });
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const cudaChannelFormatDesc* desc, int device) {
  return enter<initialize_driver>([&] {
    const Format format = to_format(required(desc));
    return cuDeviceGetTexture1DLinearMaxWidth(width, format.format, format.channels, device);
  });
}

FORWARD_WITHOUT_CONTEXT(cudaDeviceGetAttribute, 3, cuDeviceGetAttribute)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetByPCIBusId, 2, cuDeviceGetByPCIBusId)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetPCIBusId, 3, cuDeviceGetPCIBusId)
FORWARD_WITHOUT_CONTEXT(cudaDeviceCanAccessPeer, 3, cuDeviceCanAccessPeer)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetP2PAttribute, 4, cuDeviceGetP2PAttribute)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetHostAtomicCapabilities, 4, cuDeviceGetHostAtomicCapabilities)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetP2PAtomicCapabilities, 5, cuDeviceGetP2PAtomicCapabilities)
FORWARD_WITHOUT_CONTEXT(cudaDeviceRegisterAsyncNotification, 4, cuDeviceRegisterAsyncNotification)
FORWARD_WITHOUT_CONTEXT(cudaDeviceUnregisterAsyncNotification, 2, cuDeviceUnregisterAsyncNotification)
FORWARD(cudaDeviceSynchronize, 0, cuCtxSynchronize)
FORWARD(cudaDeviceGetLimit, 2, cuCtxGetLimit)
FORWARD(cudaDeviceSetLimit, 2, cuCtxSetLimit)
FORWARD(cudaDeviceGetCacheConfig, 1, cuCtxGetCacheConfig)
FORWARD(cudaDeviceSetCacheConfig, 1, cuCtxSetCacheConfig)
FORWARD(cudaDeviceGetSharedMemConfig, 1, cuCtxGetSharedMemConfig)
FORWARD(cudaDeviceSetSharedMemConfig, 1, cuCtxSetSharedMemConfig)
FORWARD(cudaDeviceGetStreamPriorityRange, 2, cuCtxGetStreamPriorityRange)
FORWARD(cudaDeviceFlushGPUDirectRDMAWrites, 2, cuFlushGPUDirectRDMAWrites)
FORWARD(cudaCtxResetPersistingL2Cache, 0, cuCtxResetPersistingL2Cache)

// With no profiler attached these do nothing, on a GPU too.
extern "C" cudaError_t cudaProfilerStart() {
  return enter([] {});
}
extern "C" cudaError_t cudaProfilerStop() {
  return enter([] {});
}
