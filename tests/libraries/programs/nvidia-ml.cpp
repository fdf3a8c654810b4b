// What does not depend on the kind of GPU.
#include <nvml.h>

#include "record.hpp"

int main() {
  unsigned count = 0;
  nvmlDevice_t device, other;
  char text[96];
  STATUS(nvmlDeviceGetCount(&count));
  MUST(nvmlInit());
  MUST(nvmlDeviceGetCount(&count));
  MUST(nvmlDeviceGetHandleByIndex(0, &device));
  STATUS(nvmlDeviceGetHandleByIndex(count, &other));
  STATUS(nvmlDeviceGetCount(nullptr));
  STATUS(nvmlDeviceGetName(device, text, 2));
  STATUS(nvmlDeviceGetName(nullptr, text, sizeof text));
  STATUS(nvmlDeviceGetHandleByUUID("GPU-00000000-0000-0000-0000-000000000000", &other));
  nvmlMemory_v2_t unversioned{};
  STATUS(nvmlDeviceGetMemoryInfo_v2(device, &unversioned));

  cudaDeviceProp properties;
  int major = 0, minor = 0;
  MUST(cudaGetDeviceProperties(&properties, 0));
  MUST(cudaDeviceGetPCIBusId(text, sizeof text, 0));
  MUST(nvmlDeviceGetHandleByPciBusId(text, &device));
  MUST(nvmlDeviceGetUUID(device, text, sizeof text));
  MUST(nvmlDeviceGetHandleByUUID(text, &other));
  MUST(nvmlDeviceGetName(device, text, sizeof text));
  MUST(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
  show("as CUDA says", {double(other == device), double(std::string(text) == properties.name),
                        double(major == properties.major && minor == properties.minor)});

  nvmlMemory_t before, after;
  void* block = nullptr;
  MUST(cudaFree(nullptr));
  MUST(nvmlDeviceGetMemoryInfo(device, &before));
  MUST(cudaMalloc(&block, 64 << 20));
  MUST(nvmlDeviceGetMemoryInfo(device, &after));
  show("an allocation counts", {double(before.free >= after.free + (64 << 20))});
  for (const int result : {0, 1, 2, 3, 6, 7, 13, 20}) show(nvmlErrorString(nvmlReturn_t(result)), {});
  MUST(nvmlShutdown());
  STATUS(nvmlShutdown());
}
