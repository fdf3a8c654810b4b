// Launches, and what can be asked and set of a kernel.
#include "launches.hpp"

#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "refusals.hpp"
#include "registry.hpp"

using namespace softwarp::runtime;

namespace {

CUlaunchConfig to_driver(const cudaLaunchConfig_t& config) {
  require(config.dynamicSmemBytes <= std::numeric_limits<unsigned>::max());
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  return {grid.x,
          grid.y,
          grid.z,
          block.x,
          block.y,
          block.z,
          static_cast<unsigned>(config.dynamicSmemBytes),
          as<CUstream>(config.stream),
          as<CUlaunchAttribute*>(config.attrs),
          config.numAttrs};
}

bool fits_device(dim3 grid, dim3 block) {
  CUdevice device = 0;
  check(cuCtxGetDevice(&device));
  const auto within = [&](uint64_t size, CUdevice_attribute attribute) {
    int limit = 0;
    check(cuDeviceGetAttribute(&limit, attribute, device));
    return size > 0 && size <= static_cast<uint64_t>(limit);
  };
  return within(grid.x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) && within(grid.y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y) &&
         within(grid.z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z) && within(block.x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) &&
         within(block.y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y) && within(block.z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z) &&
         within(uint64_t{block.x} * block.y * block.z, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
}

CUresult launch(const cudaLaunchConfig_t& config, const void* function, void** args, void** extra = nullptr) {
  const CUlaunchConfig translated = to_driver(config);
  const CUresult result = cuLaunchKernelEx(&translated, find_function(function), args, extra);
  if (result == CUDA_ERROR_INVALID_VALUE) require(fits_device(config.gridDim, config.blockDim), kBadLaunchShape);
  return result;
}

// What stands between <<< and >>>, on its way to the kernel's stub. The arguments of a launch may launch too, hence a
// stack. It has no destructor, so that a static destructor can still launch.
class PendingLaunches {
 public:
  struct Launch {
    cudaLaunchConfig_t config;
    std::vector<std::byte>* arguments;  // only from cudaSetupArgument
  };

  void push(const cudaLaunchConfig_t& config) {
    require(depth_ < launches_.size(), cudaErrorLaunchMaxDepthExceeded);
    launches_[depth_++] = {config, nullptr};
  }
  Launch& top() {
    require(depth_ > 0, cudaErrorMissingConfiguration);
    return launches_[depth_ - 1];
  }
  Launch pop() {
    const Launch launch = top();
    --depth_;
    return launch;
  }

 private:
  std::array<Launch, 16> launches_;
  size_t depth_ = 0;
};
thread_local PendingLaunches pending;

}  // namespace

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** args) {
  return note_result("a launch", enter([&] { return launch(required(config), function, args); }));
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** args, size_t shared,
                             cudaStream_t stream) {
  return note_result("a launch", enter([&] { return launch({grid, block, shared, stream}, function, args); }));
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** args, size_t shared,
                                        cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  return note_result("a launch",
                     enter([&] { return launch({grid, block, shared, stream, &cooperative, 1}, function, args); }));
}

// The calls that compilers turn <<< >>> into.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return enter<no_preparation>([&] { pending.push({grid, block, shared, stream}); });
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  return enter<no_preparation>([&] {
    const cudaLaunchConfig_t config = pending.pop().config;
    *grid = config.gridDim;
    *block = config.blockDim;
    *shared = config.dynamicSmemBytes;
    *stream = config.stream;
  });
}

// A stub asks once and ignores the result, so the handle is the stub itself and each launch reports its own failure.
cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
  *handle = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** args, size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, args, shared, stream);
}

// clang emits these three when it finds no toolkit.
cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return static_cast<cudaError_t>(__cudaPushCallConfiguration(grid, block, shared, stream));
}

cudaError_t cudaSetupArgument(const void* argument, size_t bytes, size_t offset) {
  return enter<no_preparation>([&] {
    std::vector<std::byte>*& arguments = pending.top().arguments;
    if (arguments == nullptr) arguments = new std::vector<std::byte>;
    arguments->resize(std::max(arguments->size(), offset + bytes));
    std::memcpy(arguments->data() + offset, argument, bytes);
  });
}

cudaError_t cudaLaunch(const void* stub) {
  return enter([&] {
    const auto [config, arguments] = pending.pop();
    if (arguments == nullptr) return launch(config, stub, nullptr);
    std::vector<std::byte> buffer = std::move(*arguments);
    delete arguments;
    size_t bytes = buffer.size();
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, nullptr};
    return launch(config, stub, nullptr, extra);
  });
}

}  // extern "C"

PER_THREAD(__cudaLaunchKernel, 6, _ptsz)
PER_THREAD(cudaLaunchKernel, 6, _ptsz)
PER_THREAD(cudaLaunchKernelExC, 3, _ptsz)
PER_THREAD(cudaLaunchCooperativeKernel, 6, _ptsz)

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return enter([&] {
    require(attributes != nullptr);
    const auto get = [found = find_function(function)](CUfunction_attribute attribute) {
      int value = 0;
      check(cuFuncGetAttribute(&value, attribute, found));
      return value;
    };
    *attributes = {
        .sharedSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)),
        .constSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)),
        .localSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)),
        .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .cacheModeCA = get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA),
        .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
        .clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
        .requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
        .requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
        .requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
        .clusterSchedulingPolicyPreference = get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE),
        .nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return enter([&] { return call(cuFuncSetAttribute, find_function(function), attribute, value); });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  return forward(cuKernelSetAttribute, attribute, value, kernel, device);
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache config) {
  return enter([&] { return call(cuFuncSetCacheConfig, find_function(function), config); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig config) {
  return enter([&] { return call(cuFuncSetSharedMemConfig, find_function(function), config); });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return enter([&] { return cuFuncGetName(name, find_function(function)); });
}

cudaError_t cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* bytes) {
  return enter([&] { return cuFuncGetParamInfo(find_function(function), index, offset, bytes); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared, unsigned flags) {
  return enter([&] {
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, find_function(function), threads, shared,
                                                                flags);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared, const void* function, int blocks, int threads) {
  return enter(
      [&] { return cuOccupancyAvailableDynamicSMemPerBlock(shared, find_function(function), blocks, threads); });
}

template <auto query>
static cudaError_t ask_about_clusters(int* answer, const void* function, const cudaLaunchConfig_t* config) {
  return enter([&] {
    const CUlaunchConfig translated = to_driver(required(config));
    return query(answer, find_function(function), &translated);
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* function, const cudaLaunchConfig_t* config) {
  return ask_about_clusters<cuOccupancyMaxPotentialClusterSize>(size, function, config);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* function, const cudaLaunchConfig_t* config) {
  return ask_about_clusters<cuOccupancyMaxActiveClusters>(clusters, function, config);
}
