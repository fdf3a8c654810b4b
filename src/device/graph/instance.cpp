#include "device/graph/instance.hpp"

#include <algorithm>
#include <set>

#include "device/memory/graph_memory.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {

std::vector<size_t> GraphInstance::Plan::add(const Graph& graph) {
  std::unordered_map<CUgraphNode, size_t> places;
  for (const auto& node : graph.nodes()) places.emplace(node->handle(), places.size());
  std::vector<std::vector<size_t>> orders;
  for (const auto& node : graph.nodes()) {
    const size_t index = steps.size();
    Step& added = steps.emplace_back(Step{node->handle(), node->operation()});
    if (node->type() == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      added.operation = node->operation_as<ConditionalNode>().instantiate(*this);
    }
    for (const Dependency& edge : node->dependencies()) added.dependencies.push_back(places[edge.node]);
    std::sort(added.dependencies.begin(), added.dependencies.end());
    const bool is_child = node->type() == CU_GRAPH_NODE_TYPE_GRAPH;
    orders.push_back(is_child ? add(node->operation_as<ChildGraph>().graph()) : std::vector{index});
    steps[index].descendants = steps.size() - index - 1;
  }
  GraphBelongings::add(graph);
  std::vector<size_t> all;
  for (const Node* node : graph.sorted()) {
    const std::vector<size_t>& part = orders[places[node->handle()]];
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

GraphInstance::GraphInstance(const Graph& graph, uint64_t flags) : flags_(flags) {
  require(flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) fail(Failure::Unsupported, "kernels cannot launch graphs");
  plan_.order = plan_.add(graph);
  for (const Step& step : plan_.steps) places_.emplace(step.node, places_.size());
}

CUgraphExec GraphInstance::open(Graph& graph, uint64_t flags) {
  require(graph.instance.expired() || !graph.has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  const auto instance = create(nullptr, graph, flags);
  graph.instance = instance;
  return instance->handle();
}

// An allocation must have been freed before it is made again, and made before it is freed.
void GraphInstance::check_memory() const {
  std::set<const GraphMemory*> allocated;
  for (const size_t index : plan_.order) {
    const Operation& operation = *plan_.steps[index].operation;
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

void GraphInstance::launch(Stream& stream) {
  stream.prepare();
  check_memory();
  stream.wait_for(last_launch_);
  for (const TaskPtr& condition : plan_.conditions) stream.push(condition);
  for (const size_t index : plan_.order) {
    if (plan_.steps[index].is_enabled) plan_.steps[index].operation->enqueue(stream);
  }
  for (const auto& resource : plan_.resources) stream.keep_alive(resource);
  last_launch_ = stream.end();
}

CUgraphExecUpdateResultInfo GraphInstance::replace(size_t first, size_t count, const Plan& plan) {
  if (plan.steps.size() != count) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  for (size_t i = 0; i < count; ++i) {
    const Step& before = plan_.steps[first + i];
    const Step& after = plan.steps[i];
    if (before.dependencies != after.dependencies || before.descendants != after.descendants) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after.node};
    }
    if (before.operation->type() != after.operation->type())
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, after.node};
  }
  for (size_t i = 0; i < count; ++i) plan_.steps[first + i].operation = plan.steps[i].operation;
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

CUgraphExecUpdateResultInfo GraphInstance::update(const Graph& graph) {
  Plan plan;
  plan.order = plan.add(graph);
  const CUgraphExecUpdateResultInfo outcome = replace(0, plan_.steps.size(), plan);
  if (outcome.result == CU_GRAPH_EXEC_UPDATE_SUCCESS) {
    plan_.order = std::move(plan.order);
    plan_.resources = std::move(plan.resources);
    plan_.conditions = std::move(plan.conditions);
  }
  return outcome;
}

GraphInstance::Step& GraphInstance::step(CUgraphNode node) {
  const auto found = places_.find(node);
  require(found != places_.end());
  return plan_.steps[found->second];
}

void GraphInstance::set_operation(CUgraphNode node, OperationPtr operation) {
  Step& changed = step(node);
  require(changed.operation->type() == operation->type());
  changed.operation = std::move(operation);
}

void GraphInstance::set_child_graph(CUgraphNode node, const Graph& graph) {
  const Step& parent = step(node);
  require(parent.operation->type() == CU_GRAPH_NODE_TYPE_GRAPH);
  Plan plan;
  plan.add(graph);
  require(replace(places_[node] + 1, parent.descendants, plan).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
  plan_.resources.insert(plan_.resources.end(), plan.resources.begin(), plan.resources.end());
}

bool& GraphInstance::is_enabled(CUgraphNode node) {
  Step& found = step(node);
  require(found.operation->type() <= CU_GRAPH_NODE_TYPE_MEMSET);
  return found.is_enabled;
}

}  // namespace softwarp::device
