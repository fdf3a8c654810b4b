// Launches, kernels' attributes and libraries.
#include <cooperative_groups.h>

#include <cstring>

#include "../kernels.cuh"

struct Mixed {
  char tag;
  double scale;
  short offsets[3];
};

template <typename T>
static __global__ void place(char unused, Mixed mixed, T* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] = index * mixed.scale + mixed.offsets[2] - mixed.tag;
}

CASE(shapes_and_arguments) {
  float* out = zeros<float>(720);
  place<<<dim3(2, 3, 4), dim3(5, 3, 2)>>>('x', Mixed{7, 1.0, {1, 2, 7}}, out);
  EXPECT(download(out, 720) == sequence<float>(720));

  size_t offset = 0;
  size_t bytes = 0;
  const char* name = nullptr;
  OK(cudaFuncGetParamInfo(reinterpret_cast<void*>(place<float>), 1, &offset, &bytes));
  OK(cudaFuncGetName(&name, place<float>));
  EXPECT(offset == 8 && bytes == sizeof(Mixed) && std::strstr(name, "place") != nullptr);

  int* value = zeros();
  cudaLaunchConfig_t config{};
  OK(cudaLaunchKernelEx(&config, append, value, 1));
  append<<<1, 1>>>(value, (append<<<1, 1>>>(value, 2), 3));
  EXPECT_EQ(download(value), 123);
}

static __global__ void __launch_bounds__(64) bounded() {}

CASE(impossible_launches) {
  const cudaError_t bad_shape = CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
  int* values = zeros(2048);
  const auto launch = [&](dim3 grid, dim3 block, size_t shared = 0) {
    add<<<grid, block, shared>>>(values, 1);
    return cudaGetLastError();
  };
  EXPECT_CODE(launch(0, 1), bad_shape);
  EXPECT_CODE(launch(1, 0), bad_shape);
  EXPECT_CODE(launch(1, 1025), bad_shape);
  EXPECT_CODE(launch(1, dim3(64, 32)), bad_shape);
  EXPECT_CODE(launch(1, dim3(1, 1, 65)), bad_shape);
  EXPECT_CODE(launch(dim3(1, 65536), 1), bad_shape);
  EXPECT_CODE(launch(1, 1, 48 * 1024 + 1), cudaErrorInvalidValue);
  bounded<<<1, 65>>>();
  EXPECT_CODE(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_CODE(cudaLaunchKernel(static_cast<void*>(nullptr), 1, 1, nullptr, 0, nullptr), cudaErrorInvalidDeviceFunction);
  EXPECT_CODE(cudaLaunchKernel(reinterpret_cast<void*>(add), 1, 1, nullptr, 0, nullptr), cudaErrorInvalidValue);
  EXPECT_EQ(download(values), 0);
}

static __global__ void reverse(int* values, int count) {
  extern __shared__ int staged[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = staged[count - 1 - i];
}

CASE(large_shared_memory_needs_opting_in) {
  constexpr int kCount = 20000;
  constexpr int kBytes = kCount * sizeof(int);
  int* values = upload(sequence(kCount));
  EXPECT_CODE(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20),
              cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes));
  OK(cudaFuncSetCacheConfig(reverse, cudaFuncCachePreferShared));
  reverse<<<1, 256, kBytes>>>(values, kCount);
  EXPECT_EQ(download(values), kCount - 1);

  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, reverse));
  EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, kBytes);
  EXPECT_EQ(attributes.ptxVersion, 75);
  OK(cudaFuncGetAttributes(&attributes, bounded));
  EXPECT_EQ(attributes.maxThreadsPerBlock, 64);

  int plain = 0;
  int crowded = 0;
  int grid = 0;
  int block = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&plain, reverse, 256, 0));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&crowded, reverse, 256, kBytes));
  EXPECT_EQ(plain, 8);
  EXPECT_EQ(crowded, 2);
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
  EXPECT(grid > 0 && block == 64);
}

static __global__ void count_then_read(int* counter, int* seen) {
  atomicAdd(counter, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) seen[blockIdx.x] = *counter;
}

CASE(cooperative_launches) {
  int blocks = 0;
  int processors = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count_then_read, 128, 0));
  OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  blocks *= processors;
  int* counter = zeros();
  int* seen = zeros(blocks);
  void* arguments[] = {&counter, &seen};
  OK(cudaLaunchCooperativeKernel(count_then_read, blocks, 128, arguments));
  EXPECT(download(seen, blocks) == std::vector<int>(blocks, blocks * 128));
  EXPECT_CODE(cudaLaunchCooperativeKernel(count_then_read, blocks + 1, 128, arguments),
              cudaErrorCooperativeLaunchTooLarge);
}

CASE(libraries_and_kernel_handles) {
  const char* ptx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .global .u32 total = 5;
.visible .entry accumulate(.param .u32 amount) {
  .reg .u32 %r;
  ld.param.u32 %r, [amount];
  red.global.add.u32 [total], %r;
  ret;
})";
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  int* total = nullptr;
  int amount = 2;
  void* arguments[] = {&total, &amount};
  OK(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  EXPECT_CODE(cudaLibraryGetKernel(&kernel, library, "absent"), cudaErrorSymbolNotFound);
  OK(cudaLibraryGetKernel(&kernel, library, "accumulate"));
  OK(cudaLibraryGetGlobal(reinterpret_cast<void**>(&total), nullptr, library, "total"));
  OK(cudaLaunchKernel(static_cast<void*>(kernel), 1, 3, arguments + 1, 0, nullptr));
  OK(cudaGetKernel(&kernel, append));
  OK(cudaLaunchKernel(static_cast<void*>(kernel), 1, 1, arguments, 0, nullptr));
  EXPECT_EQ(download(total), 112);
#if CUDART_VERSION >= 13000
  cudaFunction_t function = nullptr;
  OK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(append)));
  OK(cudaLaunchKernel(static_cast<void*>(function), 1, 1, arguments, 0, nullptr));
  EXPECT_EQ(download(total), 1122);
#endif
  OK(cudaLibraryUnload(library));
}
