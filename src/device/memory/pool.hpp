// Memory that is allocated and freed in stream order.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>

#include "device/memory/location.hpp"
#include "device/memory/registry.hpp"
#include "device/memory/sharing.hpp"
#include "device/objects.hpp"

namespace softwarp::device {

class Stream;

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

// It keeps no memory of its own, but counts as reserved what a GPU's would keep under its release threshold.
class MemoryPool final : public Named<MemoryPool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE> {
 public:
  explicit MemoryPool(const CUmemPoolProps& properties);

  static std::shared_ptr<MemoryPool> default_for(const CUmemLocation& location, CUmemAllocationType type);
  static std::shared_ptr<MemoryPool> current_for(const CUmemLocation& location, CUmemAllocationType type);
  void make_current_for(const CUmemLocation& location, CUmemAllocationType type);
  void destroy();

  static Allocation request_for(const CUmemPoolProps& properties, uint64_t bytes, MemoryKind kind);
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

  void trim(uint64_t kept_bytes) {
    untrimmed_bytes_ = std::max(usage_.current, std::min(untrimmed_bytes_, kept_bytes));
  }

  const AccessRights& rights() const { return rights_; }
  void set_access(std::span<const CUmemAccessDesc> rights);

 private:
  const CUmemPoolProps properties_;
  AccessRights rights_;
  Usage usage_;
  uint64_t untrimmed_bytes_ = 0;  // the most that has been in use since the last trim
  uint64_t release_threshold_ = 0;
  std::map<CUmemPool_attribute, int> reuse_policies_;
  bool is_default_ = false;
  std::optional<PoolIdentity> origin_;  // of an imported pool
};

// Frees device memory of any kind when the stream gets there.
void free_in_stream(uint64_t address, Stream& stream);
// Returns at once, but keeps the pages until all the work so far has finished, in case some of it still uses them.
void free_without_waiting(const Allocation& allocation);
// Frees it now. Nothing may be using it.
void free_now(const Allocation& allocation);

}  // namespace softwarp::device
