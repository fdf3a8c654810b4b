#include <nvrtc.h>

#include <string>

#include "check.hpp"

CASE(a_cubin_from_nvrtc_runs) {
  cudaDeviceProp device;
  OK(cudaGetDeviceProperties(&device, 0));
  const std::string architecture = "--gpu-architecture=sm_" + std::to_string(device.major * 10 + device.minor);
  const char* options[] = {architecture.c_str()};
  nvrtcProgram program = nullptr;
  size_t bytes = 0;
  nvrtcCreateProgram(&program, "extern \"C\" __global__ void set(int* p) { *p = 42; }", "set.cu", 0, nullptr, nullptr);
  EXPECT_EQ(nvrtcCompileProgram(program, 1, options), NVRTC_SUCCESS);
  nvrtcGetCUBINSize(program, &bytes);
  std::vector<char> cubin(bytes);
  nvrtcGetCUBIN(program, cubin.data());

  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  int* value = zeros();
  void* arguments[] = {&value};
  OK(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "set"));
  OK(cudaLaunchKernel(static_cast<void*>(kernel), 1, 1, arguments, 0, nullptr));
  EXPECT_EQ(download(value), 42);
}
