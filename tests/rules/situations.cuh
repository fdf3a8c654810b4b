// Which calls a capture or a callback forbids. It is part of calls.cu, whose helpers it uses.
#pragma once

__device__ int device_word;
__global__ void never_launched(int* word) { *word = 2; }

// Objects for a call to work on.
struct Scene {
  int* device = on_device();
  int* host = pinned();
  int* shared = managed();
  int* pooled = nullptr;
  void* pages = mapped_by_host(PROT_READ | PROT_WRITE);
  void* registered = mapped_by_host(PROT_READ | PROT_WRITE);
  cudaStream_t other = new_stream(), own = other;
  cudaEvent_t event = new_event(), unrecorded = new_event();
  cudaArray_t array = new_array(cudaArraySurfaceLoadStore);
  cudaResourceDesc resource{cudaResourceTypeArray, {array}};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMipmappedArray_t mipmap;
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaMemPoolProps properties = pool_at(cudaMemLocationTypeDevice);
  cudaMemPool_t pool;
  cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  cudaGraph_t graph = one_kernel();
  cudaGraphExec_t instance = instance_of(graph);
  CUmodule module;
  CUlibrary library;
  CUcontext context;
  CUmemGenericAllocationHandle physical = new_physical(kGranule);
  CUmemAllocationProp physical_properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUdeviceptr range = reserved(kGranule), mapping = mapped(kGranule);
  uint64_t zero = 0;
  alignas(16) char room[2048] = {};

  Scene() {
    const cudaTextureDesc sampling{};
    must(cudaMallocMipmappedArray(&mipmap, &format, {8, 8, 0}, 2));
    must(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    must(cudaCreateSurfaceObject(&surface, &resource));
    must(cudaMemPoolCreate(&pool, &properties));
    must(cudaMallocAsync(&pooled, 64, other));
    must(cudaHostRegister(registered, 4096, 0));
    must(cuModuleLoadData(&module, kEmptyKernel));
    must(cuLibraryLoadData(&library, kEmptyKernel, nullptr, nullptr, 0, nullptr, nullptr, 0));
    must(cuCtxGetCurrent(&context));
    must(cudaEventRecord(event, other));
    must(cudaDeviceSynchronize());
  }
  void** pointer() { return *this; }
  // Somewhere for a result to go.
  template <typename T>
  operator T*() {
    return reinterpret_cast<T*>(room);
  }
};

// Shows the call's number and the end's in a global capture, the same in a relaxed one, and its number in a callback.
void in_each_situation(int (*call)(Scene&)) {
  for (const auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed}) {
    Scene s;
    cudaGraph_t graph;
    must(cudaStreamBeginCapture(s.own = new_stream(), mode));
    set_word<<<1, 1, 0, s.own>>>(s.device, 1);
    show(call(s));
    show(int(cudaStreamEndCapture(s.own, &graph)));
    cudaGetLastError();
  }
  Scene s;
  in_host_function([&] { return call(s); });
}

#define CALL(name, ...)                                           \
  PROBE(situation_##name) {                                       \
    in_each_situation([](Scene& s) { return int(__VA_ARGS__); }); \
  }
#define ANY(function, ...) CALL(function, function(__VA_ARGS__))

ANY(cudaMalloc, s.pointer(), 64)
CALL(malloc_nothing, cudaMalloc(s.pointer(), 0))
ANY(cudaMallocHost, s.pointer(), 64)
ANY(cudaMallocManaged, s.pointer(), 64)
ANY(cudaMallocAsync, s.pointer(), 64, s.other)
ANY(cudaMallocFromPoolAsync, s.pointer(), 64, s.pool, s.other)
ANY(cudaFreeAsync, s.pooled, s.other)
CALL(free_earlier_in_own, cudaFreeAsync(s.pooled, s.own))
CALL(free_async_null, cudaFreeAsync(nullptr, s.other))
ANY(cudaFree, s.device)
CALL(free_pooled, cudaFree(s.pooled))
CALL(free_null, cudaFree(nullptr))
CALL(free_host_null, cudaFreeHost(nullptr))
CALL(free_array_null, cudaFreeArray(nullptr))
CALL(driver_free_null, cuMemFree(0))
ANY(cudaFreeHost, s.host)
ANY(cudaHostRegister, s.pages, 4096, 0)
ANY(cudaHostUnregister, s.registered)
ANY(cudaHostGetDevicePointer, s.pointer(), static_cast<void*>(s.host), 0)
ANY(cudaHostGetFlags, s, s.host)
ANY(cudaPointerGetAttributes, s, s.device)
ANY(cuMemGetAddressRange, s, s, CUdeviceptr(s.device))
ANY(cuPointerSetAttribute, &s.zero, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CUdeviceptr(s.device))
ANY(cudaMemGetInfo, s, s)
ANY(cudaMemcpy, s.host, s.device, 4, cudaMemcpyDefault)
ANY(cudaMemset, s.device, 0, 4)
ANY(cudaMemcpyAsync, s.pages, s.device, 4, cudaMemcpyDefault, s.other)
CALL(copy_pageable_in_own, cudaMemcpyAsync(s.pages, s.device, 4, cudaMemcpyDefault, s.own))
ANY(cudaMemAdvise, s.shared, 4096, cudaMemAdviseSetReadMostly, s.access.location)
ANY(cudaMemRangeGetAttribute, s.room, 4, cudaMemRangeAttributeReadMostly, s.shared, 4096)
ANY(cudaMemPrefetchAsync, s.shared, 4096, s.access.location, 0, s.other)
CALL(prefetch_in_own, cudaMemPrefetchAsync(s.shared, 4096, s.access.location, 0, s.own))
ANY(cudaStreamAttachMemAsync, s.other, s.shared, 0, cudaMemAttachSingle)
ANY(cudaIpcGetMemHandle, s, s.device)
ANY(cudaMallocArray, s, &s.format, 8, 8, 0)
ANY(cudaFreeArray, s.array)
ANY(cudaArrayGetInfo, s, nullptr, nullptr, s.array)
ANY(cudaMallocMipmappedArray, s, &s.format, {8, 8, 0}, 2, 0)
ANY(cudaGetMipmappedArrayLevel, s, s.mipmap, 0)
ANY(cudaFreeMipmappedArray, s.mipmap)
CALL(cudaCreateTextureObject, make_texture(s.resource))
ANY(cudaDestroyTextureObject, s.texture)
ANY(cudaGetTextureObjectResourceDesc, s, s.texture)
ANY(cudaCreateSurfaceObject, s, &s.resource)
ANY(cudaDestroySurfaceObject, s.surface)
ANY(cudaMemPoolCreate, s, &s.properties)
ANY(cudaMemPoolDestroy, s.pool)
ANY(cudaMemPoolTrimTo, s.pool, 0)
ANY(cudaMemPoolGetAttribute, s.pool, cudaMemPoolAttrReleaseThreshold, s.room)
ANY(cudaMemPoolSetAttribute, s.pool, cudaMemPoolAttrReleaseThreshold, &s.zero)
ANY(cudaMemPoolSetAccess, s.pool, &s.access, 1)
ANY(cudaMemPoolGetAccess, s, s.pool, &s.access.location)
ANY(cudaDeviceGetDefaultMemPool, s, 0)
ANY(cudaDeviceGetMemPool, s, 0)
CALL(cudaDeviceSetMemPool, cudaDeviceGetDefaultMemPool(&s.pool, 0) ? -1 : cudaDeviceSetMemPool(0, s.pool))
ANY(cudaDeviceGraphMemTrim, 0)
ANY(cudaDeviceGetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemCurrent, s.room)
ANY(cudaDeviceSetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, &s.zero)
ANY(cuMemCreate, s, kGranule, &s.physical_properties, 0)
ANY(cuMemRelease, s.physical)
ANY(cuMemAddressReserve, s, kGranule, 0, 0, 0)
ANY(cuMemAddressFree, s.range, kGranule)
ANY(cuMemMap, s.range, kGranule, 0, s.physical, 0)
ANY(cuMemUnmap, s.mapping, kGranule)
CALL(cuMemSetAccess, allow(s.mapping, kGranule, CU_MEM_LOCATION_TYPE_DEVICE))
ANY(cudaDeviceSetLimit, cudaLimitStackSize, 1024)
ANY(cudaDeviceGetLimit, s, cudaLimitStackSize)
ANY(cudaDeviceSetCacheConfig, cudaFuncCachePreferNone)
ANY(cudaDeviceGetCacheConfig, s)
ANY(cudaDeviceSetSharedMemConfig, cudaSharedMemBankSizeDefault)
ANY(cudaDeviceGetSharedMemConfig, s)
ANY(cudaDeviceGetStreamPriorityRange, s, s)
ANY(cudaCtxResetPersistingL2Cache)
ANY(cudaSetDevice, 0)
ANY(cudaGetDevice, s)
ANY(cudaGetDeviceCount, s)
ANY(cudaGetDeviceFlags, s)
ANY(cudaSetDeviceFlags, 0)
ANY(cudaGetDeviceProperties, s, 0)
ANY(cudaDeviceGetAttribute, s, cudaDevAttrWarpSize, 0)
ANY(cudaDeviceCanAccessPeer, s, 0, 0)
ANY(cudaDriverGetVersion, s)
ANY(cuInit, 0)
ANY(cuDeviceGet, s, 0)
ANY(cuDeviceGetCount, s)
ANY(cuDeviceGetName, s.room, 100, 0)
ANY(cuDeviceGetAttribute, s, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)
ANY(cuDeviceTotalMem, s, 0)
ANY(cuCtxGetCurrent, s)
ANY(cuCtxSetCurrent, s.context)
CALL(cuCtxPushCurrent, cuCtxPushCurrent(s.context) ?: cuCtxPopCurrent(s))
ANY(cuCtxGetDevice, s)
ANY(cuCtxGetFlags, s)
ANY(cuCtxGetId, s.context, s)
ANY(cuCtxGetApiVersion, s.context, s)
ANY(cuDevicePrimaryCtxGetState, 0, s, s)
ANY(cuDevicePrimaryCtxRetain, s, 0)
ANY(cudaStreamCreateWithFlags, s, cudaStreamNonBlocking)
ANY(cudaStreamCreate, s)
ANY(cudaStreamDestroy, s.other)
ANY(cudaStreamQuery, s.other)
ANY(cudaStreamSynchronize, s.other)
ANY(cudaStreamIsCapturing, s.other, s)
ANY(cudaStreamGetFlags, s.other, s)
ANY(cudaStreamGetDevice, s.other, s)
ANY(cudaStreamGetId, s.other, s)
CALL(own_flags, cudaStreamGetFlags(s.own, s))
CALL(own_device, cudaStreamGetDevice(s.own, s))
CALL(own_id, cudaStreamGetId(s.own, s))
CALL(own_priority, cudaStreamGetPriority(s.own, s))
CALL(own_context, cuStreamGetCtx(s.own, s))
CALL(own_driver_device, cuStreamGetDevice(s.own, s))
CALL(own_attribute, cudaStreamGetAttribute(s.own, cudaLaunchAttributePriority, s))
CALL(own_set_attribute, cudaStreamSetAttribute(s.own, cudaLaunchAttributePriority, s))
CALL(own_copy_attributes, cudaStreamCopyAttributes(s.own, s.other))
CALL(own_callback, cudaStreamAddCallback(s.own, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0))
CALL(own_graph_launch, cudaGraphLaunch(s.instance, s.own))
CALL(own_graph_upload, cudaGraphUpload(s.instance, s.own))
CALL(own_wait_for_earlier_event, cudaStreamWaitEvent(s.own, s.event))
CALL(own_wait_for_unrecorded_event, cudaStreamWaitEvent(s.own, s.unrecorded))
ANY(cudaEventCreate, static_cast<cudaEvent_t*>(s))
ANY(cudaEventDestroy, s.event)
ANY(cudaEventRecord, s.event, s.other)
ANY(cudaEventQuery, s.event)
ANY(cudaEventSynchronize, s.event)
CALL(query_unrecorded, cudaEventQuery(s.unrecorded))
ANY(cudaEventElapsedTime, s, s.event, s.event)
ANY(cuModuleLoadData, s, kEmptyKernel)
ANY(cuModuleUnload, s.module)
ANY(cuModuleGetFunction, s, s.module, "k")
ANY(cuModuleGetGlobal, s, nullptr, s.module, "g")
ANY(cuLibraryLoadData, s, kEmptyKernel, nullptr, nullptr, 0, nullptr, nullptr, 0)
ANY(cuLibraryGetModule, s, s.library)
ANY(cuLibraryUnload, s.library)
ANY(cuLinkCreate, 0, nullptr, nullptr, s)
ANY(cudaGetSymbolAddress, s.pointer(), device_word)
ANY(cudaFuncGetAttributes, static_cast<cudaFuncAttributes*>(s), never_launched)
ANY(cudaFuncSetAttribute, never_launched, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024)
ANY(cudaFuncSetCacheConfig, never_launched, cudaFuncCachePreferL1)
ANY(cudaOccupancyMaxActiveBlocksPerMultiprocessor, static_cast<int*>(s), never_launched, 32, 0)
ANY(cudaGraphCreate, s, 0)
ANY(cudaGraphClone, s, s.graph)
ANY(cudaGraphDestroy, s.graph)
ANY(cudaGraphAddEmptyNode, s, s.graph, nullptr, 0)
ANY(cudaGraphInstantiateWithFlags, s, s.graph, 0)
ANY(cudaGraphExecDestroy, s.instance)
ANY(cudaGraphExecUpdate, s.instance, s.graph, static_cast<cudaGraphExecUpdateResultInfo*>(s))
ANY(cudaGraphLaunch, s.instance, s.other)
ANY(cudaGraphUpload, s.instance, s.other)
ANY(cudaGraphConditionalHandleCreate, s, s.graph, 0, 0)
ANY(cudaUserObjectCreate, static_cast<cudaUserObject_t*>(s), nullptr, do_nothing, 1, cudaUserObjectNoDestructorSync)
ANY(cudaThreadExchangeStreamCaptureMode, s)
