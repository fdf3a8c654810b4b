// The descriptions of devices and pointers, whose layouts differ between CUDA 12 and 13.
#include <cstring>
#include <iterator>

#include "../api.hpp"

using namespace softwarp::runtime;

namespace {

int attribute_of(int device, CUdevice_attribute attribute) {
  int value = 0;
  check(cuDeviceGetAttribute(&value, attribute, device));
  return value;
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cuDeviceGetName(properties.name, sizeof properties.name, device));
  check(cuDeviceGetUuid(&properties.uuid, device));
  check(cuDeviceTotalMem(&properties.totalGlobalMem, device));
#define READ(field, attribute) properties.field = attribute_of(device, CU_DEVICE_ATTRIBUTE_##attribute)
  READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
  READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
  READ(warpSize, WARP_SIZE);
  READ(memPitch, MAX_PITCH);
  READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
  READ(maxThreadsDim[0], MAX_BLOCK_DIM_X);
  READ(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
  READ(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
  READ(maxGridSize[0], MAX_GRID_DIM_X);
  READ(maxGridSize[1], MAX_GRID_DIM_Y);
  READ(maxGridSize[2], MAX_GRID_DIM_Z);
  READ(totalConstMem, TOTAL_CONSTANT_MEMORY);
  READ(major, COMPUTE_CAPABILITY_MAJOR);
  READ(minor, COMPUTE_CAPABILITY_MINOR);
  READ(textureAlignment, TEXTURE_ALIGNMENT);
  READ(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT);
  READ(multiProcessorCount, MULTIPROCESSOR_COUNT);
  READ(integrated, INTEGRATED);
  READ(canMapHostMemory, CAN_MAP_HOST_MEMORY);
  READ(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH);
  READ(maxTexture1DMipmap, MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH);
  READ(maxTexture2D[0], MAXIMUM_TEXTURE2D_WIDTH);
  READ(maxTexture2D[1], MAXIMUM_TEXTURE2D_HEIGHT);
  READ(maxTexture2DMipmap[0], MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH);
  READ(maxTexture2DMipmap[1], MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT);
  READ(maxTexture2DLinear[0], MAXIMUM_TEXTURE2D_LINEAR_WIDTH);
  READ(maxTexture2DLinear[1], MAXIMUM_TEXTURE2D_LINEAR_HEIGHT);
  READ(maxTexture2DLinear[2], MAXIMUM_TEXTURE2D_LINEAR_PITCH);
  READ(maxTexture2DGather[0], MAXIMUM_TEXTURE2D_GATHER_WIDTH);
  READ(maxTexture2DGather[1], MAXIMUM_TEXTURE2D_GATHER_HEIGHT);
  READ(maxTexture3D[0], MAXIMUM_TEXTURE3D_WIDTH);
  READ(maxTexture3D[1], MAXIMUM_TEXTURE3D_HEIGHT);
  READ(maxTexture3D[2], MAXIMUM_TEXTURE3D_DEPTH);
  READ(maxTexture3DAlt[0], MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE);
  READ(maxTexture3DAlt[1], MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE);
  READ(maxTexture3DAlt[2], MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE);
  READ(maxTextureCubemap, MAXIMUM_TEXTURECUBEMAP_WIDTH);
  READ(maxTexture1DLayered[0], MAXIMUM_TEXTURE1D_LAYERED_WIDTH);
  READ(maxTexture1DLayered[1], MAXIMUM_TEXTURE1D_LAYERED_LAYERS);
  READ(maxTexture2DLayered[0], MAXIMUM_TEXTURE2D_LAYERED_WIDTH);
  READ(maxTexture2DLayered[1], MAXIMUM_TEXTURE2D_LAYERED_HEIGHT);
  READ(maxTexture2DLayered[2], MAXIMUM_TEXTURE2D_LAYERED_LAYERS);
  READ(maxTextureCubemapLayered[0], MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH);
  READ(maxTextureCubemapLayered[1], MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS);
  READ(maxSurface1D, MAXIMUM_SURFACE1D_WIDTH);
  READ(maxSurface2D[0], MAXIMUM_SURFACE2D_WIDTH);
  READ(maxSurface2D[1], MAXIMUM_SURFACE2D_HEIGHT);
  READ(maxSurface3D[0], MAXIMUM_SURFACE3D_WIDTH);
  READ(maxSurface3D[1], MAXIMUM_SURFACE3D_HEIGHT);
  READ(maxSurface3D[2], MAXIMUM_SURFACE3D_DEPTH);
  READ(maxSurface1DLayered[0], MAXIMUM_SURFACE1D_LAYERED_WIDTH);
  READ(maxSurface1DLayered[1], MAXIMUM_SURFACE1D_LAYERED_LAYERS);
  READ(maxSurface2DLayered[0], MAXIMUM_SURFACE2D_LAYERED_WIDTH);
  READ(maxSurface2DLayered[1], MAXIMUM_SURFACE2D_LAYERED_HEIGHT);
  READ(maxSurface2DLayered[2], MAXIMUM_SURFACE2D_LAYERED_LAYERS);
  READ(maxSurfaceCubemap, MAXIMUM_SURFACECUBEMAP_WIDTH);
  READ(maxSurfaceCubemapLayered[0], MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH);
  READ(maxSurfaceCubemapLayered[1], MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS);
  READ(surfaceAlignment, SURFACE_ALIGNMENT);
  READ(concurrentKernels, CONCURRENT_KERNELS);
  READ(ECCEnabled, ECC_ENABLED);
  READ(pciBusID, PCI_BUS_ID);
  READ(pciDeviceID, PCI_DEVICE_ID);
  READ(pciDomainID, PCI_DOMAIN_ID);
  READ(tccDriver, TCC_DRIVER);
  READ(asyncEngineCount, ASYNC_ENGINE_COUNT);
  READ(unifiedAddressing, UNIFIED_ADDRESSING);
  READ(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH);
  READ(l2CacheSize, L2_CACHE_SIZE);
  READ(persistingL2CacheMaxSize, MAX_PERSISTING_L2_CACHE_SIZE);
  READ(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
  READ(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED);
  READ(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED);
  READ(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED);
  READ(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  READ(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
  READ(managedMemory, MANAGED_MEMORY);
  READ(isMultiGpuBoard, MULTI_GPU_BOARD);
  READ(multiGpuBoardGroupID, MULTI_GPU_BOARD_GROUP_ID);
  READ(hostNativeAtomicSupported, HOST_NATIVE_ATOMIC_SUPPORTED);
  READ(pageableMemoryAccess, PAGEABLE_MEMORY_ACCESS);
  READ(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS);
  READ(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED);
  READ(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  READ(cooperativeLaunch, COOPERATIVE_LAUNCH);
  READ(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  READ(pageableMemoryAccessUsesHostPageTables, PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
  READ(directManagedMemAccessFromHost, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST);
  READ(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
  READ(accessPolicyMaxWindowSize, MAX_ACCESS_POLICY_WINDOW_SIZE);
  READ(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK);
  READ(hostRegisterSupported, HOST_REGISTER_SUPPORTED);
  READ(sparseCudaArraySupported, SPARSE_CUDA_ARRAY_SUPPORTED);
  READ(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED);
  READ(timelineSemaphoreInteropSupported, TIMELINE_SEMAPHORE_INTEROP_SUPPORTED);
  READ(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED);
  READ(gpuDirectRDMASupported, GPU_DIRECT_RDMA_SUPPORTED);
  READ(gpuDirectRDMAFlushWritesOptions, GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS);
  READ(gpuDirectRDMAWritesOrdering, GPU_DIRECT_RDMA_WRITES_ORDERING);
  READ(memoryPoolSupportedHandleTypes, MEMPOOL_SUPPORTED_HANDLE_TYPES);
  READ(deferredMappingCudaArraySupported, DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED);
  READ(ipcEventSupported, IPC_EVENT_SUPPORTED);
  READ(clusterLaunch, CLUSTER_LAUNCH);
  READ(unifiedFunctionPointers, UNIFIED_FUNCTION_POINTERS);
#if CUDART_VERSION >= 13000
  READ(deviceNumaConfig, NUMA_CONFIG);
  READ(deviceNumaId, NUMA_ID);
  READ(mpsEnabled, MPS_ENABLED);
  READ(hostNumaId, HOST_NUMA_ID);
  READ(gpuPciDeviceID, GPU_PCI_DEVICE_ID);
  READ(gpuPciSubsystemID, GPU_PCI_SUBSYSTEM_ID);
  READ(hostNumaMultinodeIpcSupported, HOST_NUMA_MULTINODE_IPC_SUPPORTED);
#else
  READ(clockRate, CLOCK_RATE);
  READ(deviceOverlap, GPU_OVERLAP);
  READ(kernelExecTimeoutEnabled, KERNEL_EXEC_TIMEOUT);
  READ(computeMode, COMPUTE_MODE);
  READ(maxTexture1DLinear, MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  READ(memoryClockRate, MEMORY_CLOCK_RATE);
  READ(singleToDoublePrecisionPerfRatio, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  READ(cooperativeMultiDeviceLaunch, COOPERATIVE_MULTI_DEVICE_LAUNCH);
#endif
  return properties;
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return enter<initialize_driver>([&] { required(properties) = properties_of(device); });
}

#if CUDART_VERSION < 13000
// The header renames the call above. The plain name fills the shorter structure of CUDA 11.
#undef cudaGetDeviceProperties
extern "C" cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return enter<initialize_driver>([&] {
    const cudaDeviceProp all = properties_of(device);
    std::memcpy(&required(properties), &all, offsetof(cudaDeviceProp, hostRegisterSupported));
  });
}
#endif

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return enter([&] {
    cudaPointerAttributes found{};
    unsigned managed = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void* values[] = {&found.type, &found.device, &found.devicePointer, &found.hostPointer, &managed};
    check(call(cuPointerGetAttributes, std::size(names), names, values, pointer));
    if (managed != 0) found.type = cudaMemoryTypeManaged;
    if (found.type == cudaMemoryTypeUnregistered) {
      found = {.device = cudaInvalidDeviceId, .hostPointer = const_cast<void*>(pointer)};
    }
    required(attributes) = found;
  });
}
