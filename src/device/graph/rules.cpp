#include "device/graph/rules.hpp"

#include <algorithm>

#include <tuple>
#include "device/code/launch.hpp"
#include "device/graph/conditional.hpp"
#include "device/leniency.hpp"
#include "device/memory/transfer.hpp"

namespace softwarp::device {
namespace {

struct EdgeKind {
  unsigned char type;
  unsigned char from_port;
  bool needs_kernel_before;
  bool needs_kernel_after;
};

constexpr EdgeKind kEdgeKinds[] = {
    {CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_DEFAULT, false, false},
    {CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, true, false},
    {CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, true, true},
    {CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, true, true},
};

constexpr CUgraphNodeType kTypesInBodies[] = {CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
                                              CU_GRAPH_NODE_TYPE_MEMSET, CU_GRAPH_NODE_TYPE_EMPTY,
                                              CU_GRAPH_NODE_TYPE_GRAPH,  CU_GRAPH_NODE_TYPE_CONDITIONAL};

bool has_rows(const CUDA_MEMCPY3D& box) { return box.Height > 1 || box.Depth > 1; }

int priority_of(const KernelLaunch& launch) {
  const Hints& hints = launch.request().hints;
  const auto found = hints.find(CU_LAUNCH_ATTRIBUTE_PRIORITY);
  return found == hints.end() ? 0 : found->second.priority;
}

std::optional<Objection> object_to(const KernelLaunch& before, const KernelLaunch& after, uint64_t instance_flags) {
  if (before.function().module().context() != after.function().module().context())
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE, "a kernel's context"};
  if (before.request().is_cooperative != after.request().is_cooperative)
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, "whether a kernel is cooperative"};
  if (instance_flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY && priority_of(before) != priority_of(after))
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, "a priority that the instance uses"};
  return std::nullopt;
}

std::optional<Objection> object_to(const CUDA_MEMCPY3D& before, const CUDA_MEMCPY3D& after) {
  if (before.srcMemoryType != after.srcMemoryType || before.dstMemoryType != after.dstMemoryType)
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, "the direction of a copy"};
  const auto place = [](const CUDA_MEMCPY3D& box) {
    return std::tie(box.WidthInBytes, box.Height, box.Depth, box.srcHost, box.srcDevice, box.srcArray, box.srcPitch,
                    box.dstHost, box.dstDevice, box.dstArray, box.dstPitch);
  };
  if ((has_rows(before) || has_rows(after)) && place(before) != place(after))
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, "a copy that has several rows"};
  return std::nullopt;
}

std::optional<Objection> object_to(const CUDA_MEMSET_NODE_PARAMS& before, const CUDA_MEMSET_NODE_PARAMS& after) {
  const bool has_same_rows =
      before.width == after.width && before.pitch == after.pitch && before.elementSize == after.elementSize;
  if (before.height != after.height || (before.height > 1 && !has_same_rows))
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, "the shape of a memset that has several rows"};
  return std::nullopt;
}

template <typename Kind>
std::pair<const Kind*, const Kind*> both_as(const Operation& before, const Operation& after) {
  const auto* first = dynamic_cast<const Kind*>(&before);
  const auto* second = dynamic_cast<const Kind*>(&after);
  return {second ? first : nullptr, second};
}

}  // namespace

void check_edge(CUgraphNodeType from, CUgraphNodeType to, const CUgraphEdgeData& data) {
  const auto fits = [&](const EdgeKind& kind) {
    return kind.type == data.type && kind.from_port == data.from_port &&
           (!kind.needs_kernel_before || from == CU_GRAPH_NODE_TYPE_KERNEL) &&
           (!kind.needs_kernel_after || to == CU_GRAPH_NODE_TYPE_KERNEL);
  };
  if (data.to_port != 0 || std::ranges::any_of(data.reserved, std::identity()))
    refuse(CUDA_ERROR_INVALID_VALUE, "an edge's to_port and reserved bytes must be zero");
  if (std::ranges::none_of(kEdgeKinds, fits))
    refuse(CUDA_ERROR_INVALID_VALUE, "these nodes cannot have an edge of type {} from port {}", data.type,
           data.from_port);
}

void check_instantiable(const Graph& graph) {
  if (graph.is_embedded) refuse(CUDA_ERROR_NOT_SUPPORTED, "a graph that belongs to a node cannot be instantiated");
  const bool has_conditional = std::ranges::count(graph.nodes(), CU_GRAPH_NODE_TYPE_CONDITIONAL, &Node::type) > 0;
  const auto instance = graph.instance.lock();
  if (instance && instance->is_published() && (has_conditional || graph.has_memory_nodes()))
    refuse(CUDA_ERROR_NOT_SUPPORTED, "a graph with conditional or memory nodes has one instance at a time");
  for (const TaskPtr& condition : graph.conditions) {
    if (!static_cast<const Condition&>(*condition).is_claimed())
      refuse(CUDA_ERROR_INVALID_VALUE, "the graph has a conditional handle that no node uses");
  }
}

void check_fit_for_conditional_body(const Operation& operation) {
  if (std::ranges::count(kTypesInBodies, operation.type()) == 0)
    refuse(CUDA_ERROR_INVALID_VALUE, "a conditional node's body cannot hold this node: {}", operation.describe());
  if (const auto* copy = dynamic_cast<const Copy*>(&operation); copy && copy->uses_pageable_memory())
    refuse(CUDA_ERROR_INVALID_VALUE, "a conditional node's body cannot copy pageable memory");
}

void check_still_loaded(const Operation& operation) {
  const auto* launch = dynamic_cast<const KernelLaunch*>(&operation);
  if (launch && !launch->function().module().is_published())
    tolerate(CUDA_ERROR_INVALID_HANDLE, "a graph has the kernel {}, whose module has been unloaded",
             launch->function().info().name);
}

std::optional<Objection> object_to_update(const Operation& before, const Operation& after, uint64_t instance_flags) {
  if (const auto [a, b] = both_as<KernelLaunch>(before, after); a) return object_to(*a, *b, instance_flags);
  if (const auto [a, b] = both_as<Copy>(before, after); a) return object_to(a->parameters(), b->parameters());
  if (const auto [a, b] = both_as<Fill>(before, after); a) return object_to(a->parameters(), b->parameters());
  return std::nullopt;
}

std::optional<Objection> object_to_setting(const Operation& before, const Operation& after) {
  if (const auto* copy = dynamic_cast<const Copy*>(&before); copy && has_rows(copy->parameters()))
    return Objection{CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, "a copy that has several rows"};
  return object_to_update(before, after, 0);
}

}  // namespace softwarp::device
