#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "device/graph/branches.hpp"
#include "device/graph/conditional.hpp"
#include "device/graph/graph.hpp"

namespace softwarp::device {

// A graph as it was when it was instantiated.
class GraphInstance final : public Named<GraphInstance, CUgraphExec, CUDA_ERROR_INVALID_VALUE> {
 public:
  GraphInstance(const Graph& graph, uint64_t flags);
  static CUgraphExec open(Graph& graph, uint64_t flags);

  uint64_t flags() const { return flags_; }
  void launch(Stream& stream);

  // Takes the operations of a graph of the same shape, or says how it differs and changes nothing.
  CUgraphExecUpdateResultInfo update(const Graph& graph);
  // These take the nodes of the graph that was instantiated.
  const Operation& operation(CUgraphNode node) { return *planned_node(node).operation; }
  void set_operation(CUgraphNode node, OperationPtr operation);
  void set_child_graph(CUgraphNode node, const Graph& graph);
  bool& is_enabled(CUgraphNode node);

 private:
  struct PlannedNode {
    CUgraphNode node;
    OperationPtr operation;
    std::vector<size_t> dependencies;  // by their places in the node's own graph, in the order of the edges
    size_t descendants = 0;            // the nodes of a child graph, which follow its own
    bool is_enabled = true;
  };

  // The nodes of a graph and its children, in the order of their making.
  struct Plan : GraphBelongings {
    std::vector<PlannedNode> nodes;
    std::vector<size_t> order;
    // For each node, all those that it waits for. A child graph's own node waits for its descendants.
    std::vector<std::vector<size_t>> prerequisites;

    // Returns the order of the nodes that it adds.
    std::vector<size_t> add(const Graph& graph);
    void link(std::span<const size_t> siblings);
  };

  class Pairing;

  PlannedNode& planned_node(CUgraphNode node);
  CUgraphExecUpdateResultInfo replace(size_t first, size_t count, const Plan& plan);
  void check_memory() const;
  void check_alive() const;

  const uint64_t flags_;
  const uint64_t context_id_;
  Plan plan_;
  Branches branches_;
  std::unordered_map<CUgraphNode, size_t> places_;
  Point last_launch_;
};

}  // namespace softwarp::device
