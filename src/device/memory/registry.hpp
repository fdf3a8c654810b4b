// Every range of memory that a kernel may touch, and those that it could until lately.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "device/memory/address_space.hpp"

namespace softwarp::device {

// How it was made, which says how it is freed.
enum class MemoryKind : uint8_t {
  Plain,
  Registered,
  Pool,
  Graph,
  Mapping,
  Array,
  Variable,
  Descriptor,
  Heap,
  Imported
};

struct Allocation {
  enum class State : uint8_t { Live, FreeIsQueued, Freed };

  uint64_t bytes = 0;
  MemoryKind kind = MemoryKind::Plain;
  Residence residence = Residence::Device;
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmemoryPool pool = nullptr;
  unsigned flags = 0;  // as the client gave them

  uint64_t address = 0;
  uint64_t id = 0;
  State state = State::Live;
  CUmemAccess_flags protection = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  uint32_t open_devices = ~0U;    // a bit for each whose kernels may reach a pool's or a mapping's memory
  bool syncs_operations = false;  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS

  uint64_t end() const { return address + bytes; }
};

// Safe to use from any thread, with or without the device's lock.
class MemoryRegistry {
 public:
  // Makes room for `request`, aligned to 512 bytes at least (on the heap, 16). Returns 0 if there is none.
  uint64_t try_allocate(Allocation request, uint64_t alignment = 1);
  uint64_t allocate(const Allocation& request, uint64_t alignment = 1);
  // Records memory that lies at its address already. False if it overlaps another allocation.
  bool adopt(const Allocation& allocation);
  // For a free in stream order: the memory stays usable, but no longer counts as in use.
  void queue_free(uint64_t address);
  // Changes a property of the allocation that starts here.
  template <typename T>
  void set(uint64_t address, T Allocation::* property, T value) {
    const std::lock_guard lock(mutex_);
    records_.at(address).*property = value;
  }
  // False if no allocation starts here.
  bool free(uint64_t address);
  // Frees what a context's clients and kernels have left.
  void free_all(CUcontext context);

  // The allocation that holds this address, unless it is freed.
  std::optional<Allocation> find(uint64_t address) const;
  // The same, or one that was freed lately.
  std::optional<Allocation> find_even_if_freed(uint64_t address) const;
  // Or, if there is none, the closest.
  std::optional<Allocation> nearest(uint64_t address) const;
  std::vector<Allocation> live_allocations() const;
  // Whether a range lies in one allocation, or in mappings that adjoin, and may be used so.
  bool covers(uint64_t address, uint64_t bytes, bool is_written = false) const;

  // Counts memory that has no address against a device's capacity. False if it does not fit.
  bool charge(CUdevice device, uint64_t bytes);
  void refund(CUdevice device, uint64_t bytes);
  uint64_t used_bytes(CUdevice device) const;

 private:
  struct Record : Allocation {
    uint64_t block = 0;  // what was taken from the address space, if anything
    uint64_t block_bytes = 0;
  };
  using Records = std::map<uint64_t, Record>;

  const Record* holder(uint64_t address) const;
  bool fits(CUdevice device, uint64_t bytes);
  void insert(Record record);
  void set_state(Record& record, Allocation::State state);
  void forget(Records::iterator record);
  SmallBlocks& small_blocks(const Allocation& allocation);

  mutable std::mutex mutex_;
  Records records_;
  std::map<Residence, SmallBlocks> blocks_;
  SmallBlocks heap_blocks_{Residence::Device};
  std::deque<std::pair<uint64_t, uint64_t>> quarantine_;  // the addresses and ids of the freed, oldest first
  uint64_t quarantined_bytes_ = 0;
  std::map<CUdevice, uint64_t> used_bytes_;
  uint64_t last_id_ = 0;
};

MemoryRegistry& memory();

// Faults as a kernel would if a range that was valid when its work was made can no longer be touched. A graph, or work
// in another stream, may outlive its memory.
void check_still_mapped(uint64_t address, uint64_t bytes, bool is_written);

// An allocation that lasts as long as an object of the device's own.
class OwnedMemory {
 public:
  explicit OwnedMemory(const Allocation& request, uint64_t alignment = 1)
      : address_(memory().allocate(request, alignment)) {}
  OwnedMemory(const OwnedMemory&) = delete;
  ~OwnedMemory() { memory().free(address_); }

  uint64_t address() const { return address_; }

 private:
  uint64_t address_;
};

}  // namespace softwarp::device
