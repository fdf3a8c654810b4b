// The calls whose names, signatures or answers differ between CUDA 12 and 13.
#include "../graphs.hpp"
#include "../launches.hpp"

using namespace softwarp::runtime;

using Node = cudaGraphNode_t;

// CUDA 13 gave the plain names to the signatures that CUDA 12 has under a suffix.
#if CUDART_VERSION >= 13000
#define LATEST(name, suffix) name
#else
#define LATEST(name, suffix) name##suffix
#endif

const cudaError_t softwarp::runtime::kBadLaunchShape =
    CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;

cudaError_t cudaRuntimeGetVersion(int* version) {
  return enter<no_preparation>([&] { required(version) = CUDART_VERSION; });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  if (flags == cudaEnableDefault && this_thread.per_thread_stream) flags = cudaEnablePerThreadDefaultStream;
  return enter<initialize_driver>([&] { return call(cuGetProcAddress, name, function, version, flags, status); });
}
PER_THREAD(cudaGetDriverEntryPointByVersion, 5, _ptsz)

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
PER_THREAD(cudaGetDriverEntryPoint, 4, _ptsz)

cudaError_t LATEST(cudaGraphAddNode, _v2)(Node* node, cudaGraph_t graph, const Node* after,
                                          const cudaGraphEdgeData* edges, size_t count, cudaGraphNodeParams* params) {
  return add_node(node, graph, after, edges, count, params);
}

FORWARD(LATEST(cudaGraphGetEdges, _v2), 5, cuGraphGetEdges)
FORWARD(LATEST(cudaGraphNodeGetDependencies, _v2), 4, cuGraphNodeGetDependencies)
FORWARD(LATEST(cudaGraphNodeGetDependentNodes, _v2), 4, cuGraphNodeGetDependentNodes)
FORWARD(LATEST(cudaGraphAddDependencies, _v2), 5, cuGraphAddDependencies)
FORWARD(LATEST(cudaGraphRemoveDependencies, _v2), 5, cuGraphRemoveDependencies)
FORWARD_WITH_PTSZ(LATEST(cudaStreamGetCaptureInfo, _v3), 7, cuStreamGetCaptureInfo)
FORWARD_WITH_PTSZ(LATEST(cudaStreamUpdateCaptureDependencies, _v2), 5, cuStreamUpdateCaptureDependencies)
FORWARD(LATEST(cudaMemAdvise, _v2), 4, cuMemAdvise)
FORWARD_WITH_PTSZ(LATEST(cudaMemPrefetchAsync, _v2), 5, cuMemPrefetchAsync)

#if CUDART_VERSION >= 13000

FORWARD_WITH_PTSZ(cudaMemcpyBatchAsync, 8, cuMemcpyBatchAsync)
FORWARD_WITH_PTSZ(cudaMemcpy3DBatchAsync, 4, cuMemcpy3DBatchAsync)

#else

// The driver's first versions of these, which cuda.h now hides, also say which copy failed.
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync
extern "C" CUresult cuMemcpyBatchAsync(CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*, size_t*,
                                       size_t, size_t*, CUstream);
extern "C" CUresult cuMemcpy3DBatchAsync(size_t, CUDA_MEMCPY3D_BATCH_OP*, size_t*, unsigned long long, CUstream);
FORWARD_WITH_PTSZ(cudaMemcpyBatchAsync, 9, cuMemcpyBatchAsync)
FORWARD_WITH_PTSZ(cudaMemcpy3DBatchAsync, 5, cuMemcpy3DBatchAsync)

cudaError_t cudaGraphAddNode(Node* node, cudaGraph_t graph, const Node* after, size_t count,
                             cudaGraphNodeParams* params) {
  return add_node(node, graph, after, nullptr, count, params);
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, Node* from, Node* to, size_t* count) {
  return cudaGraphGetEdges_v2(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphNodeGetDependencies(Node node, Node* nodes, size_t* count) {
  return cudaGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

cudaError_t cudaGraphNodeGetDependentNodes(Node node, Node* nodes, size_t* count) {
  return cudaGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const Node* from, const Node* to, size_t count) {
  return cudaGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const Node* from, const Node* to, size_t count) {
  return cudaGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                        cudaGraph_t* graph, const Node** nodes, size_t* count) {
  return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}
PER_THREAD(cudaStreamGetCaptureInfo_v2, 6, _ptsz)

#undef cudaStreamGetCaptureInfo
extern "C" cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                unsigned long long* id) {
  return cudaStreamGetCaptureInfo_v2(stream, status, id);
}
PER_THREAD(cudaStreamGetCaptureInfo, 3, _ptsz)

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, Node* nodes, size_t count, unsigned flags) {
  return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}
PER_THREAD(cudaStreamUpdateCaptureDependencies, 4, _ptsz)

static cudaMemLocation location_of(int device) {
  return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
  return cudaMemAdvise_v2(pointer, bytes, advice, location_of(device));
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync_v2(pointer, bytes, location_of(device), 0, stream);
}
PER_THREAD(cudaMemPrefetchAsync, 4, _ptsz)

cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
FORWARD(cudaThreadSynchronize, 0, cuCtxSynchronize)
FORWARD(cudaThreadGetLimit, 2, cuCtxGetLimit)
FORWARD(cudaThreadSetLimit, 2, cuCtxSetLimit)
FORWARD(cudaThreadGetCacheConfig, 1, cuCtxGetCacheConfig)
FORWARD(cudaThreadSetCacheConfig, 1, cuCtxSetCacheConfig)
FORWARD(cudaEventElapsedTime_v2, 3, cuEventElapsedTime)

// Doubles are the same on the host and the device.
cudaError_t cudaSetDoubleForDevice(double*) { return cudaSuccess; }
cudaError_t cudaSetDoubleForHost(double*) { return cudaSuccess; }

#endif
