// Devices, contexts, last errors, and the driver beneath the runtime.
#include <cuda.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "../kernels.cuh"

CASE(properties_agree_with_attributes) {
  int version = 0;
  OK(cudaRuntimeGetVersion(&version));
  EXPECT_EQ(version / 1000, CUDART_VERSION / 1000);

  cudaDeviceProp properties;
  OK(cudaGetDeviceProperties(&properties, 0));
  const auto attribute = [](cudaDeviceAttr name) {
    int value = -1;
    OK(cudaDeviceGetAttribute(&value, name, 0));
    return value;
  };
  EXPECT(std::strlen(properties.name) > 0);
  EXPECT_EQ(properties.warpSize, 32);
  EXPECT_EQ(properties.maxThreadsDim[2], 64);
  EXPECT_EQ(properties.maxGridSize[1], 65535);
  EXPECT_EQ(properties.sharedMemPerBlock, 48 * 1024);
  EXPECT_EQ(properties.major, attribute(cudaDevAttrComputeCapabilityMajor));
  EXPECT_EQ(properties.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
  EXPECT_EQ(properties.sharedMemPerBlockOptin, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  EXPECT(properties.unifiedAddressing && properties.cooperativeLaunch && properties.memoryPoolsSupported);

  char bus[32];
  int device = -1;
  OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cudaDeviceGetByPCIBusId(&device, bus));
  EXPECT_EQ(device, 0);
  EXPECT_CODE(cudaGetDeviceProperties(&properties, 99), cudaErrorInvalidDevice);
  EXPECT_CODE(cudaGetDeviceProperties(nullptr, 0), cudaErrorInvalidValue);
  EXPECT_CODE(cudaDeviceGetAttribute(&device, cudaDevAttrWarpSize, -1), cudaErrorInvalidDevice);
  EXPECT_CODE(cudaDeviceGetAttribute(&device, static_cast<cudaDeviceAttr>(0), 0), cudaErrorInvalidValue);
}

CASE(flags_and_limits) {
  unsigned flags = 0;
  OK(cudaGetDeviceFlags(&flags));
  EXPECT_EQ(flags, cudaDeviceMapHost);
  OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  OK(cudaFree(nullptr));
  OK(cudaGetDeviceFlags(&flags));
  EXPECT_EQ(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
  OK(cudaSetDeviceFlags(cudaDeviceScheduleYield | cudaDeviceMapHost));
  EXPECT_CODE(cudaSetDeviceFlags(0x1000), cudaErrorInvalidValue);

  size_t bytes = 0;
  OK(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
  EXPECT_EQ(bytes, 8 << 20);
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  OK(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
  EXPECT_EQ(bytes, 4096);
}

CASE(the_last_error_belongs_to_a_thread_and_stays_until_read) {
  EXPECT_CODE(cudaSetDevice(99), cudaErrorInvalidDevice);
  OK(cudaDeviceSynchronize());
  std::thread([] { OK(cudaGetLastError()); }).join();
  EXPECT_CODE(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT_CODE(cudaGetLastError(), cudaErrorInvalidDevice);
  OK(cudaGetLastError());
}

CASE(errors_have_names_and_texts) {
  const auto is = [](const char* text, const char* expected) { return std::strcmp(text, expected) == 0; };
  EXPECT(is(cudaGetErrorName(cudaSuccess), "cudaSuccess"));
  EXPECT(is(cudaGetErrorName(cudaErrorIllegalAddress), "cudaErrorIllegalAddress"));
  EXPECT(is(cudaGetErrorString(cudaSuccess), "no error"));
  EXPECT(is(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
  EXPECT(is(cudaGetErrorString(cudaErrorInvalidConfiguration), "invalid configuration argument"));
  EXPECT(is(cudaGetErrorString(cudaErrorIllegalAddress), "an illegal memory access was encountered"));
  EXPECT(is(cudaGetErrorString(static_cast<cudaError_t>(1234)), "unrecognized error code"));
  EXPECT(is(cudaGetErrorString(static_cast<cudaError_t>(202)), "unrecognized error code"));  // only the driver has it
}

static __device__ int counter = 7;

CASE(a_reset_frees_memory_and_restores_variables) {
  int* values = zeros();
  int* address = nullptr;
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), counter));
  add<<<1, 1>>>(address, 1);
  EXPECT_EQ(download(address), 8);
  EXPECT_CODE(cudaSetDevice(99), cudaErrorInvalidDevice);
  OK(cudaDeviceReset());
  EXPECT_CODE(cudaGetLastError(), cudaErrorInvalidDevice);
  EXPECT_CODE(cudaFree(values), cudaErrorInvalidValue);
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), counter));
  add<<<1, 1>>>(address, 2);
  EXPECT_EQ(download(address), 9);

  std::thread([] { OK(cudaDeviceReset()); }).join();
  EXPECT_EQ(download(upload<int>({5})), 5);
}

template <typename Function>
static Function* driver_function(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found;
  OK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found));
  EXPECT_EQ(found, function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound);
  return reinterpret_cast<Function*>(function);
}
#define DRIVER(name) driver_function<decltype(name)>(#name)

CASE(the_runtime_uses_the_context_that_is_current) {
  EXPECT(driver_function<void()>("cuNoSuchCall") == nullptr);
  unsigned flags = 0;
  int active = -1;
  int device = -1;
  OK(cudaGetDevice(&device));
  EXPECT_EQ(DRIVER(cuDevicePrimaryCtxGetState)(0, &flags, &active), CUDA_SUCCESS);
  EXPECT_EQ(active, 0);

  CUcontext own = nullptr;
  CUcontext current = nullptr;
  using Create = CUresult(CUcontext*, void*, int, unsigned, CUdevice);
  EXPECT_EQ(driver_function<Create>("cuCtxCreate")(&own, nullptr, 0, 0, 0), CUDA_SUCCESS);
  int* value = zeros();
  add<<<1, 1>>>(value, 3);
  EXPECT_EQ(download(value), 3);
  DRIVER(cuPointerGetAttribute)(&current, CU_POINTER_ATTRIBUTE_CONTEXT, reinterpret_cast<CUdeviceptr>(value));
  EXPECT(current == own);
  OK(cudaSetDevice(0));
  DRIVER(cuCtxGetCurrent)(&current);
  EXPECT(current != own && current != nullptr);

  int* in_primary = upload<int>({8});
  DRIVER(cuCtxSetCurrent)(own);
  OK(cudaDeviceReset());
  OK(cudaSetDevice(0));
  EXPECT_EQ(download(in_primary), 8);
}

CASE(a_list_of_valid_devices_is_checked) {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  std::vector<int> devices(count + 1);
  EXPECT_CODE(cudaSetValidDevices(devices.data(), count + 1), cudaErrorInvalidValue);
  EXPECT_CODE(cudaSetValidDevices(&count, 1), cudaErrorInvalidDevice);
  OK(cudaSetValidDevices(devices.data(), 1));
}

CASE(peers_copy_and_share_memory) {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  EXPECT_CODE(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);
  EXPECT_CODE(cudaDeviceEnablePeerAccess(99, 0), cudaErrorInvalidDevice);
  const int peer = count - 1;  // on a machine with one GPU, only the copies are tested
  int* here = upload(sequence(64));
  OK(cudaSetDevice(peer));
  int* there = zeros(64);
  OK(cudaMemcpyPeer(there, peer, here, 0, 64 * sizeof(int)));
  EXPECT(download(there, 64) == sequence(64));
  EXPECT_CODE(cudaMemcpyPeer(there, 99, here, 0, 4), cudaErrorInvalidDevice);
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, there));
  EXPECT_EQ(attributes.device, peer);
  std::thread([] {
    int device = -1;
    OK(cudaGetDevice(&device));
    EXPECT_EQ(device, 0);
  }).join();
  if (peer == 0) return;

  EXPECT_CODE(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
  OK(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT_CODE(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
  add<<<1, 1>>>(here, 9);
  EXPECT_EQ(download(here), 9);
}

CASE(a_forked_child_gets_an_error) {
  int* value = zeros();
  const pid_t child = fork();
  if (child == 0) _exit(cudaMalloc(&value, 4));
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, W_EXITCODE(cudaErrorInitializationError, 0));
}

CASE(a_program_may_exit_with_work_pending) {
  static struct Late {
    int* values = nullptr;
    ~Late() { cudaFree(values); }
  } late;
  late.values = zeros(1 << 16);
  for (int i = 0; i < 50; ++i) add<<<256, 256>>>(late.values, 1);
  OK(cudaGetLastError());
}
