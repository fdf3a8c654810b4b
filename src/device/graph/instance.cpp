#include "device/graph/instance.hpp"

#include <algorithm>
#include <set>

#include "device/context.hpp"
#include "device/graph/rules.hpp"
#include "device/leniency.hpp"
#include "device/memory/graph_memory.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {

std::vector<size_t> GraphInstance::Plan::add(const Graph& graph) {
  std::unordered_map<CUgraphNode, size_t> places;
  for (const auto& node : graph.nodes()) places.emplace(node->handle(), places.size());
  std::vector<std::vector<size_t>> orders;
  std::vector<size_t> siblings;
  for (const auto& node : graph.nodes()) {
    const size_t index = siblings.emplace_back(nodes.size());
    PlannedNode& added = nodes.emplace_back(PlannedNode{node->handle(), node->operation()});
    if (node->type() == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      added.operation = node->operation_as<ConditionalNode>().instantiate(*this);
    }
    for (const Dependency& edge : node->dependencies()) added.dependencies.push_back(places[edge.node]);
    const bool is_child = node->type() == CU_GRAPH_NODE_TYPE_GRAPH;
    orders.push_back(is_child ? add(node->operation_as<ChildGraph>().graph()) : std::vector<size_t>());
    orders.back().push_back(index);
    nodes[index].descendants = nodes.size() - index - 1;
  }
  link(siblings);
  GraphBelongings::add(graph);
  std::vector<size_t> all;
  for (const Node* node : graph.sorted()) {
    const std::vector<size_t>& part = orders[places[node->handle()]];
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

void GraphInstance::Plan::link(std::span<const size_t> siblings) {
  prerequisites.resize(nodes.size());
  for (const size_t index : siblings) {
    std::vector<size_t> entering;
    for (const size_t place : nodes[index].dependencies) entering.push_back(siblings[place]);
    prerequisites[index] = entering;
    for (size_t inner = index + 1; inner <= index + nodes[index].descendants; ++inner) {
      if (prerequisites[inner].empty()) prerequisites[inner] = entering;
      prerequisites[index].push_back(inner);
    }
  }
}

GraphInstance::GraphInstance(const Graph& graph, uint64_t flags)
    : flags_(flags), context_id_(Context::current()->id()) {
  require(flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) fail(Failure::Unsupported, "kernels cannot launch graphs");
  plan_.order = plan_.add(graph);
  branches_ = Branches(plan_.order, plan_.prerequisites);
  for (const PlannedNode& planned : plan_.nodes) places_.emplace(planned.node, places_.size());
  check_alive();
}

CUgraphExec GraphInstance::open(Graph& graph, uint64_t flags) {
  check_instantiable(graph);
  const auto instance = create(nullptr, graph, flags);
  graph.instance = instance;
  return instance->handle();
}

// An allocation must have been freed before it is made again, and made before it is freed.
void GraphInstance::check_memory() const {
  std::set<const GraphMemory*> allocated;
  for (const size_t index : plan_.order) {
    const Operation& operation = *plan_.nodes[index].operation;
    if (operation.type() != CU_GRAPH_NODE_TYPE_MEM_ALLOC && operation.type() != CU_GRAPH_NODE_TYPE_MEM_FREE) continue;
    const GraphMemory& memory = static_cast<const MemoryOperation&>(operation).memory();
    if (operation.type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      require(!memory.is_live() || (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
      allocated.insert(&memory);
    } else {
      require(memory.is_live() || allocated.contains(&memory));
    }
  }
}

void GraphInstance::check_alive() const {
  if (std::ranges::count(Context::all(), context_id_, &Context::id) == 0)
    tolerate(CUDA_ERROR_INVALID_VALUE,
             "the graph was instantiated in a context that has since been reset or destroyed");
  for (const PlannedNode& planned : plan_.nodes) check_still_loaded(*planned.operation);
}

void GraphInstance::launch(Stream& stream) {
  stream.prepare();
  if (is_vigilant()) check_alive();
  check_memory();
  stream.wait_for(last_launch_);
  for (const TaskPtr& condition : plan_.conditions) stream.push(condition);
  branches_.launch(stream, [&](size_t index, Stream& branch) {
    if (plan_.nodes[index].is_enabled) plan_.nodes[index].operation->enqueue(branch);
  });
  for (const auto& resource : plan_.resources) stream.keep_alive(resource);
  last_launch_ = stream.end();
}

GraphInstance::PlannedNode& GraphInstance::planned_node(CUgraphNode node) {
  const auto found = places_.find(node);
  require(found != places_.end());
  return plan_.nodes[found->second];
}

bool& GraphInstance::is_enabled(CUgraphNode node) {
  PlannedNode& found = planned_node(node);
  require(found.operation->type() <= CU_GRAPH_NODE_TYPE_MEMSET);
  return found.is_enabled;
}

}  // namespace softwarp::device
