// Graphs' nodes. Each kind has calls to add one, read it, change it, and change it in an instance.
#include "api.hpp"
#include "attributes.hpp"
#include "device/code/launch.hpp"
#include "device/graph/instance.hpp"
#include "device/memory/graph_memory.hpp"
#include "device/memory/transfer.hpp"
#include "device/work/event.hpp"

using namespace softwarp::driver;

namespace {

// Each make() turns a node's parameters into its operation. `before` is the operation that it replaces, if any.

struct EventParameters {
  CUgraphNodeType type;
  CUevent event;
};

template <typename Kernel>
  requires requires(Kernel kernel) { kernel.kernelParams; }
OperationPtr make(const Kernel* parameters, const Operation* before) {
  const Kernel& p = given(parameters);
  LaunchRequest request{{p.gridDimX, p.gridDimY, p.gridDimZ},
                        {p.blockDimX, p.blockDimY, p.blockDimZ},
                        p.sharedMemBytes,
                        p.kernelParams,
                        p.extra};
  if (const auto* launch = dynamic_cast<const KernelLaunch*>(before)) {
    request.is_cooperative = launch->request().is_cooperative;
    request.hints = launch->request().hints;
  }
  CUfunction function = p.func;
  std::shared_ptr<Context> context;
  if constexpr (requires { p.kern; }) {
    if (!function) {
      function = reinterpret_cast<CUfunction>(p.kern);
      context = context_or_current(p.ctx);
    }
  }
  require(function != nullptr);
  return std::make_shared<KernelLaunch>(Function::resolve(function, context), std::move(request));
}

OperationPtr make(const CUDA_MEMCPY3D* box, const Operation*) {
  if (std::min({given(box).WidthInBytes, box->Height, box->Depth}) == 0)
    refuse(CUDA_ERROR_INVALID_VALUE, "a node cannot copy no bytes");
  return std::make_shared<Copy>(*box);
}
OperationPtr make(const CUDA_MEMSET_NODE_PARAMS* area, const Operation*) {
  if (given(area).width == 0 || area->height == 0) refuse(CUDA_ERROR_INVALID_VALUE, "a node cannot set no bytes");
  return std::make_shared<Fill>(*area);
}
OperationPtr make(const CUDA_BATCH_MEM_OP_NODE_PARAMS* steps, const Operation*) {
  return std::make_shared<WordOperations>(given(steps));
}
OperationPtr make(const CUDA_HOST_NODE_PARAMS* host, const Operation*) {
  return std::make_shared<HostCall>(given(host).fn, given(host).userData);
}
OperationPtr make(const EventParameters& event, const Operation*) {
  return std::make_shared<EventOperation>(event.type, Event::get(event.event));
}

OperationPtr make(const CUDA_CHILD_GRAPH_NODE_PARAMS& child, const Operation*) {
  const auto graph = Graph::get(child.graph);
  const bool is_moved = child.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  require(!is_moved || graph->is_clients_own());
  return std::make_shared<ChildGraph>(is_moved ? graph : graph->clone());
}

OperationPtr make(CUDA_MEM_ALLOC_NODE_PARAMS* allocation, const Operation* before) {
  require(!before);
  const auto allocated = GraphMemory::open(given(allocation));
  allocation->dptr = allocated->parameters().dptr;
  return std::make_shared<MemoryOperation>(CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocated);
}

OperationPtr make(const CUDA_MEM_FREE_NODE_PARAMS& freed, const Operation* before) {
  require(!before);
  return std::make_shared<MemoryOperation>(CU_GRAPH_NODE_TYPE_MEM_FREE, GraphMemory::at(freed.dptr));
}

OperationPtr make(CUgraphNodeParams* parameters, const Operation* before) {
  CUgraphNodeParams& p = given(parameters);
  if (p.reserved0[0] || p.reserved0[1] || p.reserved0[2] || p.reserved2)
    refuse(CUDA_ERROR_INVALID_VALUE, "the reserved fields must be zero");
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return make(&p.kernel, before);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return make(&p.memcpy.copyParams, before);
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      const CUDA_MEMSET_NODE_PARAMS area{p.memset.dst,         p.memset.pitch, p.memset.value,
                                         p.memset.elementSize, p.memset.width, p.memset.height};
      return make(&area, before);
    }
    case CU_GRAPH_NODE_TYPE_HOST: return std::make_shared<HostCall>(p.host.fn, p.host.userData);
    case CU_GRAPH_NODE_TYPE_GRAPH: return make(p.graph, before);
    case CU_GRAPH_NODE_TYPE_EMPTY: return std::make_shared<EmptyOperation>();
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return make(EventParameters{p.type, p.eventWait.event}, before);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return make(EventParameters{p.type, p.eventRecord.event}, before);
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return make(p.free, before);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      CUDA_MEM_ALLOC_NODE_PARAMS allocation{p.alloc.poolProps, p.alloc.accessDescs, p.alloc.accessDescCount,
                                            p.alloc.bytesize};
      OperationPtr operation = make(&allocation, before);
      p.alloc.dptr = allocation.dptr;
      return operation;
    }
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return std::make_shared<WordOperations>(
          CUDA_BATCH_MEM_OP_NODE_PARAMS{p.memOp.ctx, p.memOp.count, p.memOp.paramArray, p.memOp.flags});
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
      require(!before);
      auto conditional = std::make_shared<ConditionalNode>(p.conditional);
      p.conditional.phGraph_out = conditional->body_handles();
      return conditional;
    }
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      softwarp::fail(softwarp::Failure::Unsupported, "external semaphores are not supported");
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

// Taking over a graph or a condition cannot be undone, so what could refuse it comes first. No graph may end up inside
// itself.
template <typename Parameters>
void check_takeover(const Parameters& parameters, const Graph& parent, const Node* replaced = nullptr) {
  if constexpr (std::is_same_v<Parameters, CUgraphNodeParams*>) {
    const CUgraphNodeParams& p = given(parameters);
    if (p.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) Condition::check_usable_in(p.conditional.handle, parent);
    if (p.type != CU_GRAPH_NODE_TYPE_GRAPH || p.graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) return;
    require((!replaced || replaced->type() == p.type) && !Graph::get(p.graph.graph)->contains(parent));
  }
}

template <typename Parameters>
CUresult add_node(CUgraphNode* node, CUgraph handle, const CUgraphNode* after, size_t count, Parameters parameters,
                  const CUgraphEdgeData* data = nullptr, const char* entry_point = __builtin_FUNCTION()) {
  return answer(
      node,
      [&] {
        const auto graph = Graph::get(handle);
        const Dependencies dependencies = make_dependencies(after, data, count);
        graph->check_dependencies(dependencies);
        check_takeover(parameters, *graph);
        return graph->add(make(parameters, nullptr), dependencies)->handle();
      },
      entry_point);
}

template <typename Parameters>
CUresult set_node(CUgraphNode handle, Parameters parameters, const char* entry_point = __builtin_FUNCTION()) {
  return call(
      [&] {
        const auto node = Node::get(handle);
        check_takeover(parameters, node->graph(), node.get());
        node->set_operation(make(parameters, OperationPtr(node->operation()).get()));
      },
      entry_point);
}

template <typename Parameters>
CUresult set_instance_node(CUgraphExec handle, CUgraphNode node, Parameters parameters,
                           const char* entry_point = __builtin_FUNCTION()) {
  return call(
      [&] {
        const auto instance = GraphInstance::get(handle);
        instance->set_operation(node, make(parameters, &instance->operation(node)));
      },
      entry_point);
}

template <typename Kind, typename Parameters>
CUresult get_node(CUgraphNode node, Parameters* parameters) {
  return answer(parameters, [&] { return Node::get(node)->operation_as<Kind>().parameters(); });
}

template <typename Parameters>
CUresult get_kernel_node(CUgraphNode handle, Parameters* parameters) {
  return answer(parameters, [&] {
    const auto node = Node::get(handle);
    const auto& launch = node->operation_as<KernelLaunch>();
    const LaunchRequest& r = launch.request();
    return Parameters{
        launch.function().handle(), r.grid.x, r.grid.y, r.grid.z, r.block.x, r.block.y, r.block.z, r.shared_bytes,
        node->show_arguments()};
  });
}

template <typename Kind>
const Kind& operation_of(CUgraphNode handle, CUgraphNodeType type) {
  const auto node = Node::get(handle);
  require(node->type() == type);
  return node->operation_as<Kind>();
}

// The same launch with other attributes.
void change_attributes(CUgraphNode handle, const Hints& hints) {
  const auto node = Node::get(handle);
  const auto& launch = node->operation_as<KernelLaunch>();
  LaunchRequest request = launch.request();
  request.arguments = node->show_arguments();
  for (const auto& [id, value] : hints) request.set_attribute(id, value);
  node->set_operation(std::make_shared<KernelLaunch>(launch.function().shared(), std::move(request)));
}

Hints attributes_of(CUgraphNode node) {
  const LaunchRequest& request = Node::get(node)->operation_as<KernelLaunch>().request();
  Hints hints = request.hints;
  hints[CU_LAUNCH_ATTRIBUTE_COOPERATIVE].cooperative = request.is_cooperative;
  return hints;
}

}  // namespace

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return add_node(node, graph, after, count, kernel);
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  return get_kernel_node(node, kernel);
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return set_node(node, kernel);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec instance, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return set_instance_node(instance, node, kernel);
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return add_node(node, graph, after, count, kernel);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return get_kernel_node(node, kernel);
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return set_node(node, kernel);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  return set_instance_node(instance, node, kernel);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_MEMCPY3D* box, CUcontext) {
  return add_node(node, graph, after, count, box);
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* box) { return get_node<Copy>(node, box); }

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* box) { return set_node(node, box); }

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec instance, CUgraphNode node, const CUDA_MEMCPY3D* box, CUcontext) {
  return set_instance_node(instance, node, box);
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS* area, CUcontext) {
  return add_node(node, graph, after, count, area);
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* area) {
  return get_node<Fill>(node, area);
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* area) {
  return set_node(node, area);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec instance, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* area,
                                        CUcontext) {
  return set_instance_node(instance, node, area);
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                            const CUDA_HOST_NODE_PARAMS* host) {
  return add_node(node, graph, after, count, host);
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* host) {
  return get_node<HostCall>(node, host);
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* host) { return set_node(node, host); }

CUresult cuGraphExecHostNodeSetParams(CUgraphExec instance, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* host) {
  return set_instance_node(instance, node, host);
}

CUresult cuGraphAddBatchMemOpNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS* steps) {
  return add_node(node, graph, after, count, steps);
}

CUresult cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* steps) {
  return get_node<WordOperations>(node, steps);
}

CUresult cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* steps) {
  return set_node(node, steps);
}

CUresult cuGraphExecBatchMemOpNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                            const CUDA_BATCH_MEM_OP_NODE_PARAMS* steps) {
  return set_instance_node(instance, node, steps);
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                   CUevent event) {
  return add_node(node, graph, after, count, EventParameters{CU_GRAPH_NODE_TYPE_EVENT_RECORD, event});
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
  return answer(event, [&] { return operation_of<EventOperation>(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD).event(); });
}

CUresult cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  return set_node(node, EventParameters{CU_GRAPH_NODE_TYPE_EVENT_RECORD, event});
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec instance, CUgraphNode node, CUevent event) {
  return set_instance_node(instance, node, EventParameters{CU_GRAPH_NODE_TYPE_EVENT_RECORD, event});
}

CUresult cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                 CUevent event) {
  return add_node(node, graph, after, count, EventParameters{CU_GRAPH_NODE_TYPE_WAIT_EVENT, event});
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
  return answer(event, [&] { return operation_of<EventOperation>(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT).event(); });
}

CUresult cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  return set_node(node, EventParameters{CU_GRAPH_NODE_TYPE_WAIT_EVENT, event});
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec instance, CUgraphNode node, CUevent event) {
  return set_instance_node(instance, node, EventParameters{CU_GRAPH_NODE_TYPE_WAIT_EVENT, event});
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count) {
  CUgraphNodeParams empty{CU_GRAPH_NODE_TYPE_EMPTY};
  return add_node(node, graph, after, count, &empty);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                  CUgraph child) {
  return add_node(node, graph, after, count, CUDA_CHILD_GRAPH_NODE_PARAMS{child});
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS* allocation) {
  return add_node(node, graph, after, count, allocation);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                               CUdeviceptr address) {
  return add_node(node, graph, after, count, CUDA_MEM_FREE_NODE_PARAMS{address});
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                        CUgraphNodeParams* parameters) {
  return add_node(node, graph, after, count, parameters);
}

CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* data,
                           size_t count, CUgraphNodeParams* parameters) {
  return add_node(node, graph, after, count, parameters, data);
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
                                        unsigned default_value, unsigned flags) {
  return answer(
      handle, [&] { return Condition::open(*Graph::get(graph), *context_or_current(context), default_value, flags); });
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* parameters) { return set_node(node, parameters); }

CUresult cuGraphExecNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraphNodeParams* parameters) {
  const bool is_child = parameters && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH;
  return is_child ? cuGraphExecChildGraphNodeSetParams(instance, node, parameters->graph.graph)
                  : set_instance_node(instance, node, parameters);
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return answer(graph, [&] { return Node::get(node)->operation_as<ChildGraph>().graph().handle(); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraph child) {
  return call([&] { GraphInstance::get(instance)->set_child_graph(node, *Graph::get(child)); });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* allocation) {
  return answer(allocation, [&] {
    return operation_of<MemoryOperation>(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC).memory().parameters();
  });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return answer(address, [&] {
    return operation_of<MemoryOperation>(node, CU_GRAPH_NODE_TYPE_MEM_FREE).memory().parameters().dptr;
  });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue* value) {
  return answer(value, [&] {
    check_attribute(kOfNode, id);
    return attributes_of(node)[id];
  });
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue* value) {
  return call([&] {
    check_attribute(kOfNode, id, &given(value));
    change_attributes(node, {{id, *value}});
  });
}

CUresult cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
  return call([&] { change_attributes(to, attributes_of(from)); });
}
