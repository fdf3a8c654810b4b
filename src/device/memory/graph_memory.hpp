// Memory that a graph's nodes allocate and free.
#pragma once

#include <memory>
#include <vector>

#include "device/memory/pool.hpp"
#include "device/work/operation.hpp"

namespace softwarp::device {

// A graph's allocation. It has one address for as long as the graph lasts, and launches make it live and dead.
class GraphMemory final : public std::enable_shared_from_this<GraphMemory> {
 public:
  explicit GraphMemory(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters);
  static std::shared_ptr<GraphMemory> open(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters);
  static std::shared_ptr<GraphMemory> at(uint64_t address);
  static Usage& usage(CUdevice device);

  const CUDA_MEM_ALLOC_NODE_PARAMS& parameters() const { return parameters_; }
  bool is_live() const { return self_ != nullptr; }
  void set_live(bool is_live);
  // For a new node that frees it. That may be in the graph which allocates it, or in others, but not in both.
  void note_free_node(bool is_in_own_graph) const;

 private:
  CUDA_MEM_ALLOC_NODE_PARAMS parameters_;
  std::vector<CUmemAccessDesc> rights_;
  OwnedMemory storage_;
  mutable std::optional<bool> is_freed_in_own_graph_;
  std::shared_ptr<GraphMemory> self_;  // while it is live, it outlasts its graph
};

// A node that allocates or frees.
class MemoryOperation final : public Operation {
 public:
  MemoryOperation(CUgraphNodeType type, std::shared_ptr<GraphMemory> memory)
      : type_(type), memory_(std::move(memory)) {}

  CUgraphNodeType type() const override { return type_; }
  bool allocates() const { return type_ == CU_GRAPH_NODE_TYPE_MEM_ALLOC; }
  void enqueue(Stream& stream) const override;
  std::string describe() const override;
  const GraphMemory& memory() const { return *memory_; }

 private:
  CUgraphNodeType type_;
  std::shared_ptr<GraphMemory> memory_;
};

}  // namespace softwarp::device
