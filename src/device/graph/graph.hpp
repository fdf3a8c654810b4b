#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "device/objects.hpp"
#include "device/work/operation.hpp"

namespace softwarp::device {

class Graph;
class UserObject;

struct Dependency {
  CUgraphNode node;
  CUgraphEdgeData data;

  // Whether the calls that know nothing of edge data can show it.
  bool is_plain() const { return data.from_port == 0 && data.to_port == 0 && data.type == 0; }
};

using Dependencies = std::vector<Dependency>;

// As the API passes them; `data` may be null.
Dependencies make_dependencies(const CUgraphNode* nodes, const CUgraphEdgeData* data, size_t count);

class Node final : public Named<Node, CUgraphNode, CUDA_ERROR_INVALID_VALUE> {
 public:
  Node(Graph& graph, OperationPtr operation) : graph_(graph), operation_(std::move(operation)) {}

  Graph& graph() const { return graph_; }
  const Dependencies& dependencies() const { return dependencies_; }
  const Dependencies& dependents() const { return dependents_; }
  // The node that this is a clone of.
  CUgraphNode original() const { return original_; }

  CUgraphNodeType type() const { return operation_->type(); }
  const OperationPtr& operation() const { return operation_; }
  // Refuses one of another type.
  void set_operation(OperationPtr operation);

  template <typename T>
  const T& operation_as() const {
    return given(dynamic_cast<const T*>(operation_.get()));
  }

  // A kernel's arguments as clients see them. They hold on to these across updates of the node.
  void** show_arguments();

 private:
  friend class Graph;

  void on_withdraw() override;

  Graph& graph_;
  OperationPtr operation_;
  Dependencies dependencies_;
  Dependencies dependents_;
  CUgraphNode original_ = nullptr;
  std::vector<std::byte> shown_bytes_;
  std::vector<void*> shown_pointers_;
};

// A client's resource, destroyed when neither the client nor any graph refers to it.
class UserObject final : public Named<UserObject, CUuserObject, CUDA_ERROR_INVALID_VALUE> {
 public:
  UserObject(CUhostFn destroy, void* data, unsigned references);

  void retain(unsigned count);
  void release(unsigned count);
  // The resource lasts as long as what this returns.
  std::shared_ptr<const void> share() const;

 private:
  uint64_t references_;
  std::shared_ptr<const void> held_;
  std::weak_ptr<const void> resource_;
};

class Graph final : public Named<Graph, CUgraph, CUDA_ERROR_INVALID_VALUE> {
 public:
  // In the order of their making.
  const std::vector<std::shared_ptr<Node>>& nodes() const { return nodes_; }
  std::shared_ptr<Node> node(CUgraphNode handle) const;
  std::shared_ptr<Node> add(OperationPtr operation, const Dependencies& dependencies);
  // Refuses what add() would, for callers whose operation is costly to undo.
  void check_dependencies(const Dependencies& dependencies) const;
  void remove(Node& node);
  void connect(const Dependency& from, CUgraphNode to);
  void disconnect(const Dependency& from, CUgraphNode to);

  // Every node after those it depends on. Refuses a cycle.
  std::vector<Node*> sorted() const;
  std::shared_ptr<Graph> clone() const;
  bool has_memory_nodes() const;
  // Whether it is this graph, or lies anywhere inside it.
  bool contains(const Graph& other) const;
  // In Graphviz's language.
  std::string draw() const;

  void retain(const UserObject& object, unsigned count);
  void release(CUuserObject object, unsigned count);
  std::vector<std::shared_ptr<const void>> resources() const;

  // The client may not destroy or give away a graph that a node owns or that a capture is writing.
  bool is_embedded = false;
  bool is_being_captured = false;
  bool is_clients_own() const { return !is_embedded && !is_being_captured; }
  // A graph with memory or conditional nodes has one instance at a time.
  std::weak_ptr<Object> instance;
  // Those that were made for its conditional nodes.
  std::vector<TaskPtr> conditions;

 private:
  struct Retained {
    std::shared_ptr<const void> resource;
    uint64_t count = 0;
  };

  void note_memory_node(const Operation& operation);
  void on_withdraw() override;

  std::vector<std::shared_ptr<Node>> nodes_;
  std::map<CUuserObject, Retained> retained_;
  std::set<uint64_t> allocated_addresses_;
  std::set<uint64_t> freed_addresses_;
};

// A node that runs a graph of its own.
class ChildGraph final : public Operation {
 public:
  explicit ChildGraph(std::shared_ptr<Graph> graph) : graph_(std::move(graph)) { graph_->is_embedded = true; }

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_GRAPH; }
  // Instantiation puts the graph's nodes in its place.
  void enqueue(Stream&) const override {}
  std::string describe() const override { return "child graph"; }
  Graph& graph() const { return *graph_; }

 private:
  std::shared_ptr<Graph> graph_;
};

}  // namespace softwarp::device
