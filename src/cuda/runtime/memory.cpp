// Linear memory of every kind, and pools.
#include "api.hpp"

using namespace softwarp::runtime;

namespace {

// Unlike the driver, the runtime answers a request for no bytes with a null pointer.
template <typename Function, typename... Args>
cudaError_t allocate(Function function, void** pointer, size_t bytes, Args... args) {
  return enter([&] {
    required(pointer) = nullptr;
    return bytes == 0 ? CUDA_SUCCESS : call(function, pointer, bytes, args...);
  });
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate(cuMemAlloc, pointer, bytes); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault); }

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return allocate(cuMemHostAlloc, pointer, bytes, flags);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return allocate(cuMemAllocManaged, pointer, bytes, flags);
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return allocate(cuMemAllocAsync, pointer, bytes, stream);
}
PER_THREAD(cudaMallocAsync, 3, _ptsz)

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return allocate(cuMemAllocFromPoolAsync, pointer, bytes, pool, stream);
}
PER_THREAD(cudaMallocFromPoolAsync, 4, _ptsz)

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return enter([&] {
    required(pointer) = nullptr;
    required(pitch) = 0;
    constexpr unsigned kAnyElementSize = 4;
    if (width != 0 && height != 0) check(call(cuMemAllocPitch, pointer, pitch, width, height, kAnyElementSize));
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  return enter([&] {
    required(memory) = {.xsize = extent.width, .ysize = extent.height};
    size_t rows = 0;
    require(!__builtin_mul_overflow(extent.height, extent.depth, &rows), cudaErrorMemoryAllocation);
    return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, rows);
  });
}

// Programs free nothing to create the context, or to learn whether a kernel has faulted. Any query tells that.
cudaError_t cudaFree(void* pointer) {
  return enter([&] {
    size_t unwanted = 0;
    if (pointer == nullptr) check(cuCtxGetLimit(&unwanted, CU_LIMIT_STACK_SIZE));
    return call(cuMemFree, pointer);
  });
}

cudaError_t cudaFreeHost(void* pointer) { return forward(cuMemFreeHost, pointer); }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) { return forward(cuMemFreeAsync, pointer, stream); }
PER_THREAD(cudaFreeAsync, 2, _ptsz)

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  size_t unwanted = 0;
  return forward(cuMemGetInfo, free != nullptr ? free : &unwanted, total != nullptr ? total : &unwanted);
}

FORWARD(cudaHostRegister, 3, cuMemHostRegister)
FORWARD(cudaHostUnregister, 1, cuMemHostUnregister)
FORWARD(cudaHostGetDevicePointer, 3, cuMemHostGetDevicePointer)
FORWARD(cudaHostGetFlags, 2, cuMemHostGetFlags)
FORWARD(cudaIpcGetMemHandle, 2, cuIpcGetMemHandle)
FORWARD(cudaIpcOpenMemHandle, 3, cuIpcOpenMemHandle)
FORWARD(cudaIpcCloseMemHandle, 1, cuIpcCloseMemHandle)

FORWARD(cudaMemRangeGetAttribute, 5, cuMemRangeGetAttribute)
FORWARD(cudaMemRangeGetAttributes, 6, cuMemRangeGetAttributes)
FORWARD_WITH_PTSZ(cudaMemPrefetchBatchAsync, 8, cuMemPrefetchBatchAsync)
FORWARD_WITH_PTSZ(cudaMemDiscardBatchAsync, 5, cuMemDiscardBatchAsync)
FORWARD_WITH_PTSZ(cudaMemDiscardAndPrefetchBatchAsync, 8, cuMemDiscardAndPrefetchBatchAsync)

FORWARD_WITHOUT_CONTEXT(cudaDeviceGetDefaultMemPool, 2, cuDeviceGetDefaultMemPool)
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetMemPool, 2, cuDeviceGetMemPool)
FORWARD_WITHOUT_CONTEXT(cudaDeviceSetMemPool, 2, cuDeviceSetMemPool)
FORWARD(cudaMemGetDefaultMemPool, 3, cuMemGetDefaultMemPool)
FORWARD(cudaMemGetMemPool, 3, cuMemGetMemPool)
FORWARD(cudaMemSetMemPool, 3, cuMemSetMemPool)
FORWARD(cudaMemPoolCreate, 2, cuMemPoolCreate)
FORWARD(cudaMemPoolDestroy, 1, cuMemPoolDestroy)
FORWARD(cudaMemPoolTrimTo, 2, cuMemPoolTrimTo)
FORWARD(cudaMemPoolGetAttribute, 3, cuMemPoolGetAttribute)
FORWARD(cudaMemPoolSetAttribute, 3, cuMemPoolSetAttribute)
FORWARD(cudaMemPoolGetAccess, 3, cuMemPoolGetAccess)
FORWARD(cudaMemPoolSetAccess, 3, cuMemPoolSetAccess)
FORWARD(cudaMemPoolExportToShareableHandle, 4, cuMemPoolExportToShareableHandle)
FORWARD(cudaMemPoolImportFromShareableHandle, 4, cuMemPoolImportFromShareableHandle)
FORWARD(cudaMemPoolExportPointer, 2, cuMemPoolExportPointer)
FORWARD(cudaMemPoolImportPointer, 3, cuMemPoolImportPointer)
