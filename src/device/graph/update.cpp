// Changes to a graph's instance.
#include <algorithm>
#include <numeric>

#include "device/graph/instance.hpp"
#include "device/graph/rules.hpp"
#include "device/leniency.hpp"

namespace softwarp::device {

// Finds which node of a new plan takes the place of each of the instance's.
class GraphInstance::Pairing {
 public:
  // A GPU goes by edges: it pairs the nodes that have no dependents in the order of their making, and from them each
  // node's dependencies in the order of its edges.
  enum class Method { ByEdges, ByMaking };

  Pairing(std::span<const PlannedNode> before, std::span<const PlannedNode> after, Method method) : method_(method) {
    outcome = pair_graphs(before, after);
  }

  CUgraphExecUpdateResultInfo outcome{};
  std::vector<std::pair<const PlannedNode*, const PlannedNode*>> pairs;

 private:
  using Nodes = std::vector<const PlannedNode*>;
  static constexpr size_t kUnpaired = SIZE_MAX;

  // Leaves out the nodes of child graphs.
  static Nodes nodes_of(std::span<const PlannedNode> all) {
    Nodes nodes;
    for (size_t i = 0; i < all.size(); i += 1 + all[i].descendants) nodes.push_back(&all[i]);
    return nodes;
  }

  static std::vector<size_t> exits_of(const Nodes& nodes) {
    std::vector<size_t> exits(nodes.size());
    std::iota(exits.begin(), exits.end(), 0);
    for (const PlannedNode* node : nodes) {
      for (const size_t dependency : node->dependencies) exits[dependency] = kUnpaired;
    }
    std::erase(exits, kUnpaired);
    return exits;
  }

  static CUgraphExecUpdateResultInfo changed(const PlannedNode* node = nullptr,
                                             const PlannedNode* dependency = nullptr) {
    return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node ? node->node : nullptr,
            dependency ? dependency->node : nullptr};
  }

  // `partners` gets, for each new node, the place of the old.
  static CUgraphExecUpdateResultInfo pair_by_edges(const Nodes& before, const Nodes& after,
                                                   std::vector<size_t>& partners) {
    const std::vector<size_t> old_exits = exits_of(before);
    std::vector<size_t> unvisited = exits_of(after);
    if (unvisited.size() != old_exits.size()) return changed(after[unvisited.back()]);
    std::vector<bool> is_taken(before.size());
    for (size_t i = 0; i < unvisited.size(); ++i) partners[unvisited[i]] = old_exits[i];
    while (!unvisited.empty()) {
      const PlannedNode* node = after[unvisited.back()];
      const std::vector<size_t>& old_edges = before[partners[unvisited.back()]]->dependencies;
      unvisited.pop_back();
      if (node->dependencies.size() != old_edges.size()) return changed(node);
      for (size_t i = 0; i < old_edges.size(); ++i) {
        const size_t dependency = node->dependencies[i];
        if (partners[dependency] == old_edges[i]) continue;
        if (partners[dependency] != kUnpaired || is_taken[old_edges[i]]) return changed(node, after[dependency]);
        partners[dependency] = old_edges[i];
        is_taken[old_edges[i]] = true;
        unvisited.push_back(dependency);
      }
    }
    return {};
  }

  static CUgraphExecUpdateResultInfo pair_by_making(const Nodes& before, const Nodes& after,
                                                    std::vector<size_t>& partners) {
    for (size_t i = 0; i < after.size(); ++i) {
      if (!std::ranges::is_permutation(before[i]->dependencies, after[i]->dependencies)) return changed(after[i]);
      partners[i] = i;
    }
    return {};
  }

  CUgraphExecUpdateResultInfo pair_graphs(std::span<const PlannedNode> old_nodes,
                                          std::span<const PlannedNode> new_nodes) {
    const Nodes before = nodes_of(old_nodes);
    const Nodes after = nodes_of(new_nodes);
    if (before.size() != after.size()) return changed();
    std::vector<size_t> partners(after.size(), kUnpaired);
    CUgraphExecUpdateResultInfo result =
        (method_ == Method::ByEdges ? pair_by_edges : pair_by_making)(before, after, partners);
    for (size_t i = 0; i < after.size() && result.result == CU_GRAPH_EXEC_UPDATE_SUCCESS; ++i) {
      const PlannedNode* old_node = before[partners[i]];
      const PlannedNode* node = after[i];
      if (old_node->operation->type() != node->operation->type())
        return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node->node};
      pairs.emplace_back(old_node, node);
      result = pair_graphs({old_node + 1, old_node->descendants}, {node + 1, node->descendants});
    }
    return result;
  }

  Method method_;
};

CUgraphExecUpdateResultInfo GraphInstance::replace(size_t first, size_t count, const Plan& plan) {
  const auto before = std::span(plan_.nodes).subspan(first, count);
  Pairing pairing(before, plan.nodes, Pairing::Method::ByEdges);
  if (pairing.outcome.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) {
    Pairing lenient(before, plan.nodes, Pairing::Method::ByMaking);
    if (is_strict() || lenient.outcome.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return pairing.outcome;
    tolerate(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "a graph's update changes the order of a node's edges");
    pairing = std::move(lenient);
  }
  for (const auto& [old_node, new_node] : pairing.pairs) {
    const auto objection = object_to_update(*old_node->operation, *new_node->operation, flags_);
    if (!objection) continue;
    // The result tells the reason, and many programs expect it.
    if (is_strict()) return {objection->result, new_node->node};
    tolerate(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "a graph's update changes {}", objection->rule);
  }
  for (const auto& [old_node, new_node] : pairing.pairs)
    before[old_node - before.data()].operation = new_node->operation;
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

CUgraphExecUpdateResultInfo GraphInstance::update(const Graph& graph) {
  Plan plan;
  plan.add(graph);
  const CUgraphExecUpdateResultInfo outcome = replace(0, plan_.nodes.size(), plan);
  if (outcome.result == CU_GRAPH_EXEC_UPDATE_SUCCESS) {
    plan_.resources = std::move(plan.resources);
    plan_.conditions = std::move(plan.conditions);
  }
  return outcome;
}

void GraphInstance::set_operation(CUgraphNode node, OperationPtr operation) {
  PlannedNode& changed = planned_node(node);
  require(changed.operation->type() == operation->type());
  if (const auto objection = object_to_setting(*changed.operation, *operation))
    tolerate(CUDA_ERROR_INVALID_VALUE, "new parameters for an instance's node change {}", objection->rule);
  changed.operation = std::move(operation);
}

void GraphInstance::set_child_graph(CUgraphNode node, const Graph& graph) {
  const PlannedNode& parent = planned_node(node);
  require(parent.operation->type() == CU_GRAPH_NODE_TYPE_GRAPH);
  Plan plan;
  plan.add(graph);
  require(replace(places_[node] + 1, parent.descendants, plan).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
  plan_.resources.insert(plan_.resources.end(), plan.resources.begin(), plan.resources.end());
}

}  // namespace softwarp::device
