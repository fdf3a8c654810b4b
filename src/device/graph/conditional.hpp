// Nodes that run graphs of their own, or not, as a word that kernels set tells them.
#pragma once

#include <memory>
#include <vector>

#include "device/graph/graph.hpp"
#include "device/memory/registry.hpp"

namespace softwarp::device {

class Context;

// The word. Its handle is its address, so cudaGraphSetConditional is a store. As a task, it takes its default value.
class Condition final : public Task {
 public:
  Condition(const Context& context, uint32_t default_value, unsigned flags);
  static CUgraphConditionalHandle open(Graph& graph, const Context& context, uint32_t default_value, unsigned flags);
  // Gives it to the one node that may have it.
  static std::shared_ptr<const Condition> claim(CUgraphConditionalHandle handle);

  bool is_claimed() const;
  // Refuses a handle that was made neither for this graph nor for one that holds it.
  static void check_usable_in(CUgraphConditionalHandle handle, const Graph& graph);

  uint32_t& value() const { return *reinterpret_cast<uint32_t*>(word_.address()); }
  void run(const ContextServices&) const override;

 private:
  CUgraph graph_ = nullptr;
  OwnedMemory word_;
  uint32_t default_value_;
  bool has_default_;
};

// What an instance takes from its graph and all the graphs inside it, apart from their nodes.
struct GraphBelongings {
  std::vector<std::shared_ptr<const void>> resources;
  std::vector<TaskPtr> conditions;

  void add(const Graph& graph);
};

class ConditionalNode final : public Operation {
 public:
  explicit ConditionalNode(const CUDA_CONDITIONAL_NODE_PARAMS& parameters);

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_CONDITIONAL; }
  // Instantiation puts what instantiate() returns in its place.
  void enqueue(Stream&) const override {}
  std::string describe() const override { return "conditional"; }

  const std::vector<std::shared_ptr<Graph>>& bodies() const { return bodies_; }
  // An array that the client may keep for as long as the node lasts.
  CUgraph* body_handles() { return body_handles_.data(); }
  // One task that runs the bodies as they are now.
  OperationPtr instantiate(GraphBelongings& belongings) const;

 private:
  CUgraphConditionalNodeType kind_;
  std::shared_ptr<const Condition> condition_;
  std::vector<std::shared_ptr<Graph>> bodies_;
  std::vector<CUgraph> body_handles_;
};

}  // namespace softwarp::device
