#include "graphs.hpp"

#include "copies.hpp"
#include "registry.hpp"

using namespace softwarp::runtime;

namespace {

using Node = cudaGraphNode_t;
using Kind = cudaMemcpyKind;

// The driver has two versions of this structure, and so has the runtime.
template <typename DriverParams, typename Params>
DriverParams kernel_to_driver(const Params& params) {
  const dim3 grid = params.gridDim;
  const dim3 block = params.blockDim;
  return {find_function(params.func), grid.x,      grid.y, grid.z, block.x, block.y, block.z, params.sharedMemBytes,
          params.kernelParams,        params.extra};
}

CUgraphNodeParams node_to_driver(const cudaGraphNodeParams& params) {
  auto node = as<CUgraphNodeParams>(params);
  switch (params.type) {
    case cudaGraphNodeTypeKernel: node.kernel = kernel_to_driver<CUDA_KERNEL_NODE_PARAMS_v3>(params.kernel); break;
    case cudaGraphNodeTypeMemcpy:
      node.memcpy = {.flags = params.memcpy.flags,
                     .copyCtx = current_context(),
                     .copyParams = to_driver(params.memcpy.copyParams)};
      break;
    case cudaGraphNodeTypeMemset: node.memset.ctx = current_context(); break;
    case cudaGraphNodeTypeConditional: node.conditional.ctx = current_context(); break;
    default: break;
  }
  return node;
}

template <typename Function, typename... Args>
cudaError_t with_kernel(const cudaKernelNodeParams* params, Function function, Args... args) {
  return enter([&] {
    const auto translated = kernel_to_driver<CUDA_KERNEL_NODE_PARAMS>(required(params));
    return function(args..., &translated);
  });
}

template <typename Function, typename... Args>
cudaError_t with_node(const cudaGraphNodeParams* params, Function function, Args... args) {
  return enter([&] {
    CUgraphNodeParams translated = node_to_driver(required(params));
    return function(args..., &translated);
  });
}

CUDA_MEMCPY3D box_copy(const cudaMemcpy3DParms* copy) { return to_driver(required(copy)); }

CUDA_MEMCPY3D linear_copy(void* to, const void* from, size_t bytes, Kind kind) {
  return to_driver(LinearCopy{to, from, bytes, kind});
}

CUDA_MEMCPY3D copy_to_symbol(const void* symbol, const void* from, size_t bytes, size_t offset, Kind kind) {
  return to_driver(to_symbol(symbol, from, bytes, offset, kind));
}

CUDA_MEMCPY3D copy_from_symbol(void* to, const void* symbol, size_t bytes, size_t offset, Kind kind) {
  return to_driver(from_symbol(to, symbol, bytes, offset, kind));
}

}  // namespace

// Defines the three calls that add, change and update a copy node, for one way to describe the copy.
#define COPY_NODE(suffix, count, describe)                                                                          \
  cudaError_t cudaGraphAddMemcpyNode##suffix(Node* node, cudaGraph_t graph, const Node* after, size_t dependencies, \
                                             EACH_##count(PARAMETER, describe)) {                                   \
    return enter([&] {                                                                                              \
      const CUDA_MEMCPY3D copy = describe(EACH_##count(ARGUMENT, describe));                                        \
      return cuGraphAddMemcpyNode(node, graph, after, dependencies, &copy, current_context());                      \
    });                                                                                                             \
  }                                                                                                                 \
  cudaError_t cudaGraphMemcpyNodeSetParams##suffix(Node node, EACH_##count(PARAMETER, describe)) {                  \
    return enter([&] {                                                                                              \
      const CUDA_MEMCPY3D copy = describe(EACH_##count(ARGUMENT, describe));                                        \
      return cuGraphMemcpyNodeSetParams(node, &copy);                                                               \
    });                                                                                                             \
  }                                                                                                                 \
  cudaError_t cudaGraphExecMemcpyNodeSetParams##suffix(cudaGraphExec_t exec, Node node,                             \
                                                       EACH_##count(PARAMETER, describe)) {                         \
    return enter([&] {                                                                                              \
      const CUDA_MEMCPY3D copy = describe(EACH_##count(ARGUMENT, describe));                                        \
      return cuGraphExecMemcpyNodeSetParams(exec, node, &copy, current_context());                                  \
    });                                                                                                             \
  }

COPY_NODE(, 1, box_copy)
COPY_NODE(1D, 4, linear_copy)
COPY_NODE(ToSymbol, 5, copy_to_symbol)
COPY_NODE(FromSymbol, 5, copy_from_symbol)

cudaError_t cudaGraphMemcpyNodeGetParams(Node node, cudaMemcpy3DParms* params) {
  return enter([&] {
    CUDA_MEMCPY3D copy{};
    check(cuGraphMemcpyNodeGetParams(node, &copy));
    required(params) = to_runtime(copy);
  });
}

cudaError_t cudaGraphAddKernelNode(Node* node, cudaGraph_t graph, const Node* after, size_t count,
                                   const cudaKernelNodeParams* params) {
  return with_kernel(params, cuGraphAddKernelNode, node, graph, after, count);
}

cudaError_t cudaGraphKernelNodeSetParams(Node node, const cudaKernelNodeParams* params) {
  return with_kernel(params, cuGraphKernelNodeSetParams, node);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, Node node, const cudaKernelNodeParams* params) {
  return with_kernel(params, cuGraphExecKernelNodeSetParams, exec, node);
}

cudaError_t cudaGraphKernelNodeGetParams(Node node, cudaKernelNodeParams* params) {
  return enter([&] {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    check(cuGraphKernelNodeGetParams(node, &kernel));
    const void* stub = find_stub(kernel.func);
    require(stub != nullptr || kernel.kern != nullptr, cudaErrorInvalidDeviceFunction);
    required(params) = {stub != nullptr ? const_cast<void*>(stub) : kernel.kern,
                        {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                        {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                        kernel.sharedMemBytes,
                        kernel.kernelParams,
                        kernel.extra};
  });
}

cudaError_t cudaGraphAddMemsetNode(Node* node, cudaGraph_t graph, const Node* after, size_t count,
                                   const cudaMemsetParams* params) {
  return enter([&] { return call(cuGraphAddMemsetNode, node, graph, after, count, params, current_context()); });
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t exec, Node node, const cudaMemsetParams* params) {
  return enter([&] { return call(cuGraphExecMemsetNodeSetParams, exec, node, params, current_context()); });
}

cudaError_t softwarp::runtime::add_node(Node* node, cudaGraph_t graph, const Node* after,
                                        const cudaGraphEdgeData* edges, size_t count, cudaGraphNodeParams* params) {
  return enter([&] {
    CUgraphNodeParams translated = node_to_driver(required(params));
    check(call(cuGraphAddNode, node, graph, after, edges, count, &translated));
    if (params->type == cudaGraphNodeTypeMemAlloc) params->alloc.dptr = as<void*>(translated.alloc.dptr);
    if (params->type == cudaGraphNodeTypeConditional) {
      params->conditional.phGraph_out = translated.conditional.phGraph_out;
    }
  });
}

cudaError_t cudaGraphNodeSetParams(Node node, cudaGraphNodeParams* params) {
  return with_node(params, cuGraphNodeSetParams, node);
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t exec, Node node, cudaGraphNodeParams* params) {
  return with_node(params, cuGraphExecNodeSetParams, exec, node);
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph, unsigned initial,
                                             unsigned flags) {
  return enter([&] { return call(cuGraphConditionalHandleCreate, handle, graph, current_context(), initial, flags); });
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* exec, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* params) {
  return enter([&] {
    auto translated = as<CUDA_GRAPH_INSTANTIATE_PARAMS>(required(params));
    translated.hUploadStream = as<CUstream>(params->uploadStream);
    const CUresult result = cuGraphInstantiateWithParams(exec, graph, &translated);
    params->errNode_out = translated.hErrNode_out;
    params->result_out = as<cudaGraphInstantiateResult>(translated.result_out);
    return result;
  });
}
PER_THREAD(cudaGraphInstantiateWithParams, 3, _ptsz)

FORWARD(cudaGraphCreate, 2, cuGraphCreate)
FORWARD(cudaGraphClone, 2, cuGraphClone)
FORWARD(cudaGraphDestroy, 1, cuGraphDestroy)
FORWARD(cudaGraphDestroyNode, 1, cuGraphDestroyNode)
FORWARD(cudaGraphDebugDotPrint, 3, cuGraphDebugDotPrint)
FORWARD(cudaGraphGetNodes, 3, cuGraphGetNodes)
FORWARD(cudaGraphGetRootNodes, 3, cuGraphGetRootNodes)
FORWARD(cudaGraphNodeFindInClone, 3, cuGraphNodeFindInClone)
FORWARD(cudaGraphNodeGetType, 2, cuGraphNodeGetType)

FORWARD(cudaGraphAddEmptyNode, 4, cuGraphAddEmptyNode)
FORWARD(cudaGraphKernelNodeCopyAttributes, 2, cuGraphKernelNodeCopyAttributes)
FORWARD(cudaGraphKernelNodeGetAttribute, 3, cuGraphKernelNodeGetAttribute)
FORWARD(cudaGraphKernelNodeSetAttribute, 3, cuGraphKernelNodeSetAttribute)
FORWARD(cudaGraphMemsetNodeGetParams, 2, cuGraphMemsetNodeGetParams)
FORWARD(cudaGraphMemsetNodeSetParams, 2, cuGraphMemsetNodeSetParams)
FORWARD(cudaGraphAddHostNode, 5, cuGraphAddHostNode)
FORWARD(cudaGraphHostNodeGetParams, 2, cuGraphHostNodeGetParams)
FORWARD(cudaGraphHostNodeSetParams, 2, cuGraphHostNodeSetParams)
FORWARD(cudaGraphAddChildGraphNode, 5, cuGraphAddChildGraphNode)
FORWARD(cudaGraphChildGraphNodeGetGraph, 2, cuGraphChildGraphNodeGetGraph)
FORWARD(cudaGraphAddEventRecordNode, 5, cuGraphAddEventRecordNode)
FORWARD(cudaGraphEventRecordNodeGetEvent, 2, cuGraphEventRecordNodeGetEvent)
FORWARD(cudaGraphEventRecordNodeSetEvent, 2, cuGraphEventRecordNodeSetEvent)
FORWARD(cudaGraphAddEventWaitNode, 5, cuGraphAddEventWaitNode)
FORWARD(cudaGraphEventWaitNodeGetEvent, 2, cuGraphEventWaitNodeGetEvent)
FORWARD(cudaGraphEventWaitNodeSetEvent, 2, cuGraphEventWaitNodeSetEvent)
FORWARD(cudaGraphAddMemAllocNode, 5, cuGraphAddMemAllocNode)
FORWARD(cudaGraphMemAllocNodeGetParams, 2, cuGraphMemAllocNodeGetParams)
FORWARD(cudaGraphAddMemFreeNode, 5, cuGraphAddMemFreeNode)
FORWARD(cudaGraphMemFreeNodeGetParams, 2, cuGraphMemFreeNodeGetParams)
FORWARD(cudaDeviceGraphMemTrim, 1, cuDeviceGraphMemTrim)
FORWARD(cudaDeviceGetGraphMemAttribute, 3, cuDeviceGetGraphMemAttribute)
FORWARD(cudaDeviceSetGraphMemAttribute, 3, cuDeviceSetGraphMemAttribute)

FORWARD(cudaGraphInstantiate, 3, cuGraphInstantiateWithFlags)
FORWARD(cudaGraphInstantiateWithFlags, 3, cuGraphInstantiateWithFlags)
FORWARD_WITH_PTSZ(cudaGraphUpload, 2, cuGraphUpload)
FORWARD_WITH_PTSZ(cudaGraphLaunch, 2, cuGraphLaunch)
FORWARD(cudaGraphExecDestroy, 1, cuGraphExecDestroy)
FORWARD(cudaGraphExecGetFlags, 2, cuGraphExecGetFlags)
FORWARD(cudaGraphExecUpdate, 3, cuGraphExecUpdate)
FORWARD(cudaGraphExecHostNodeSetParams, 3, cuGraphExecHostNodeSetParams)
FORWARD(cudaGraphExecChildGraphNodeSetParams, 3, cuGraphExecChildGraphNodeSetParams)
FORWARD(cudaGraphExecEventRecordNodeSetEvent, 3, cuGraphExecEventRecordNodeSetEvent)
FORWARD(cudaGraphExecEventWaitNodeSetEvent, 3, cuGraphExecEventWaitNodeSetEvent)
FORWARD(cudaGraphNodeGetEnabled, 3, cuGraphNodeGetEnabled)
FORWARD(cudaGraphNodeSetEnabled, 3, cuGraphNodeSetEnabled)

FORWARD(cudaUserObjectCreate, 5, cuUserObjectCreate)
FORWARD(cudaUserObjectRetain, 2, cuUserObjectRetain)
FORWARD(cudaUserObjectRelease, 2, cuUserObjectRelease)
FORWARD(cudaGraphRetainUserObject, 4, cuGraphRetainUserObject)
FORWARD(cudaGraphReleaseUserObject, 3, cuGraphReleaseUserObject)
