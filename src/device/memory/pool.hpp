// Memory that is allocated and freed in stream order, or by a graph's nodes.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "device/memory/registry.hpp"
#include "device/memory/sharing.hpp"
#include "device/objects.hpp"
#include "device/work/operation.hpp"

namespace softwarp::device {

constexpr int kHostLocation = CU_DEVICE_CPU;
// A device's number, or kHostLocation.
int check_location(const CUmemLocation& location);

// Who may use some memory. It is kept for clients to read back: any kernel can reach any memory.
class AccessRights {
 public:
  void set(std::span<const CUmemAccessDesc> rights);
  CUmemAccess_flags get(const CUmemLocation& location) const;
  CUmemAccess_flags widest() const;

 private:
  std::map<int, CUmemAccess_flags> flags_;
};

struct Usage {
  uint64_t current = 0;
  uint64_t peak = 0;

  void add(uint64_t bytes) { peak = std::max(peak, current += bytes); }
  // A peak can only be set to zero, which starts it afresh.
  void set_peak(uint64_t value);
};

// What tells a pool from all others, in any process.
struct PoolIdentity {
  int64_t process;
  Key key;
  bool operator==(const PoolIdentity&) const = default;
};

struct SharedPoolRange {
  PoolIdentity pool;
  SharedRange range;
};

// It keeps no memory of its own, so what it has reserved is what is in use.
class MemoryPool final : public Named<MemoryPool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE> {
 public:
  explicit MemoryPool(const CUmemPoolProps& properties);

  static std::shared_ptr<MemoryPool> default_for(const CUmemLocation& location, CUmemAllocationType type);
  static std::shared_ptr<MemoryPool> current_for(const CUmemLocation& location, CUmemAllocationType type);
  void make_current_for(const CUmemLocation& location, CUmemAllocationType type);
  void destroy();

  uint64_t allocate(uint64_t bytes, Stream& stream);
  void note_free(uint64_t bytes) { usage_.current -= bytes; }

  // A file that names the pool. Each allocation is shared on its own, as for cuIpcGetMemHandle.
  int share() const;
  static std::shared_ptr<MemoryPool> import(int file);
  static SharedPoolRange share_allocation(uint64_t address);
  uint64_t import_allocation(const SharedPoolRange& shared);

  // `value` points to an int or a 64-bit number, as the attribute says.
  void get_attribute(CUmemPool_attribute attribute, void* value) const;
  void set_attribute(CUmemPool_attribute attribute, const void* value);

  AccessRights rights;

 private:
  const CUmemPoolProps properties_;
  Usage usage_;
  uint64_t release_threshold_ = 0;
  std::map<CUmemPool_attribute, int> reuse_policies_;
  bool is_default_ = false;
  std::optional<PoolIdentity> origin_;  // of an imported pool
};

// Frees device memory of any kind when the stream gets there.
void free_in_stream(uint64_t address, Stream& stream);
// Frees it now. Nothing may be using it.
void free_now(const Allocation& allocation);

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

 private:
  CUDA_MEM_ALLOC_NODE_PARAMS parameters_;
  std::vector<CUmemAccessDesc> rights_;
  OwnedMemory storage_;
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
