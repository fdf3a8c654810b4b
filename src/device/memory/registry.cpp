#include "device/memory/registry.hpp"

#include <algorithm>

#include "device/checking.hpp"
#include "device/leniency.hpp"
#include "device/properties.hpp"
#include "device/status.hpp"

namespace softwarp::device {
namespace {

using State = Allocation::State;

constexpr uint64_t kHeapAlignment = 16;
// A freed small block is handed out again only when this much has been freed after it.
constexpr size_t kQuarantineCount = 1024;
constexpr uint64_t kQuarantineBytes = 4 << 20;

bool is_small(uint64_t block_bytes) { return block_bytes <= SmallBlocks::kLargest; }

// Managed memory may exceed a GPU's own, and a mapping's memory is counted when it is made.
uint64_t charged_bytes(const Allocation& allocation) {
  const bool is_charged = allocation.residence == Residence::Device && allocation.kind != MemoryKind::Mapping &&
                          allocation.kind != MemoryKind::Heap && allocation.kind != MemoryKind::Descriptor &&
                          allocation.kind != MemoryKind::Imported;
  return is_charged ? round_up(allocation.bytes, kTextureAlignment) : 0;
}

// Softwarp itself reads and writes descriptors, on any thread.
Residence pages_for(const Allocation& allocation) {
  return allocation.kind == MemoryKind::Descriptor ? Residence::Host : allocation.residence;
}

bool is_freed_with_context(MemoryKind kind) {
  return kind == MemoryKind::Plain || kind == MemoryKind::Registered || kind == MemoryKind::Heap;
}

}  // namespace

SmallBlocks& MemoryRegistry::small_blocks(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Heap) return heap_blocks_;
  return blocks_.try_emplace(pages_for(allocation), pages_for(allocation)).first->second;
}

uint64_t MemoryRegistry::try_allocate(Allocation request, uint64_t alignment) {
  request.bytes = std::max<uint64_t>(request.bytes, 1);
  const uint64_t limit = request.residence == Residence::Device ? memory_capacity() : machine_memory_bytes();
  if (request.bytes > limit) return 0;
  const uint64_t granule = request.kind == MemoryKind::Heap ? kHeapAlignment : kTextureAlignment;
  alignment = checking::alignment_for(request, alignment);
  Record record{request};
  record.block_bytes = round_up(request.bytes, granule) + (alignment > granule ? alignment : 0);
  record.block_bytes += checking::gap_after(request, granule);

  const std::lock_guard lock(mutex_);
  if (!fits(request.device, charged_bytes(request))) return 0;
  if (is_small(record.block_bytes)) {
    record.block = small_blocks(request).take(record.block_bytes);
  } else {
    // A GPU maps whole huge pages, so reading a little too far faults only past an allocation that fills its last.
    if (!is_strict() || record.block_bytes % kHugePageBytes != 0) record.block_bytes += page_bytes();
    record.block = allocate_pages(record.block_bytes, pages_for(request));
  }
  if (!record.block) return 0;
  record.address = round_up(record.block, alignment);
  insert(record);
  checking::allocated(record);
  return record.address;
}

uint64_t MemoryRegistry::allocate(const Allocation& request, uint64_t alignment) {
  const uint64_t address = try_allocate(request, alignment);
  require(address != 0, CUDA_ERROR_OUT_OF_MEMORY);
  return address;
}

bool MemoryRegistry::adopt(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  for (auto other = records_.lower_bound(allocation.end()); other != records_.begin();) {
    if ((--other)->second.end() <= allocation.address) break;
    if (other->second.state != State::Freed) return false;
  }
  insert(Record{allocation});
  checking::allocated(allocation);
  return true;
}

void MemoryRegistry::insert(Record record) {
  // The host may have put this where something freed is still remembered.
  for (auto next = records_.lower_bound(record.end()); next != records_.begin();) {
    if (std::prev(next)->second.end() <= record.address) break;
    forget(std::prev(next));
  }
  record.id = ++last_id_;
  used_bytes_[record.device] += charged_bytes(record);
  records_.emplace(record.address, record);
}

void MemoryRegistry::set_state(Record& record, State state) {
  if (record.state == State::Live) used_bytes_[record.device] -= charged_bytes(record);
  record.state = state;
}

void MemoryRegistry::queue_free(uint64_t address) {
  const std::lock_guard lock(mutex_);
  set_state(records_.at(address), State::FreeIsQueued);
}

bool MemoryRegistry::free(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(address);
  if (found == records_.end() || found->second.state == State::Freed) return false;
  Record& record = found->second;
  set_state(record, State::Freed);
  checking::freed(record);
  const bool has_own_pages = !is_small(record.block_bytes);
  if (has_own_pages) free_pages(record.block, record.block_bytes);
  if (!record.block || (has_own_pages && !is_in_own_region(address))) {
    records_.erase(found);
    return true;
  }

  if (!has_own_pages) quarantined_bytes_ += record.block_bytes;
  quarantine_.emplace_back(address, record.id);
  while (quarantine_.size() > kQuarantineCount || quarantined_bytes_ > kQuarantineBytes) {
    const auto oldest = records_.find(quarantine_.front().first);
    if (oldest != records_.end() && oldest->second.id == quarantine_.front().second) forget(oldest);
    quarantine_.pop_front();
  }
  return true;
}

void MemoryRegistry::forget(Records::iterator found) {
  if (const Record& record = found->second; record.block && is_small(record.block_bytes)) {
    quarantined_bytes_ -= record.block_bytes;
    small_blocks(record).give_back(record.block, record.block_bytes);
  }
  records_.erase(found);
}

void MemoryRegistry::free_all(CUcontext context) {
  checking::report_leaks(context);
  std::vector<uint64_t> addresses;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [address, record] : records_) {
      if (record.context == context && record.state == State::Live && is_freed_with_context(record.kind)) {
        addresses.push_back(address);
      }
    }
  }
  for (const uint64_t address : addresses) free(address);
}

const MemoryRegistry::Record* MemoryRegistry::holder(uint64_t address) const {
  auto found = records_.upper_bound(address);
  if (found == records_.begin()) return nullptr;
  return address < (--found)->second.end() ? &found->second : nullptr;
}

std::optional<Allocation> MemoryRegistry::find_even_if_freed(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const Record* record = holder(address);
  return record ? std::optional<Allocation>(*record) : std::nullopt;
}

std::optional<Allocation> MemoryRegistry::find(uint64_t address) const {
  const auto found = find_even_if_freed(address);
  return found && found->state != State::Freed ? found : std::nullopt;
}

std::optional<Allocation> MemoryRegistry::nearest(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  if (records_.empty()) return std::nullopt;
  const auto next = records_.upper_bound(address);
  if (next == records_.begin()) return next->second;
  const Record& last = std::prev(next)->second;
  const bool is_closer = next == records_.end() || address < last.end() || address - last.end() < next->first - address;
  return is_closer ? last : next->second;
}

std::vector<Allocation> MemoryRegistry::live_allocations() const {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> live;
  for (const auto& [address, record] : records_) {
    if (record.state == State::Live) live.push_back(record);
  }
  return live;
}

bool MemoryRegistry::covers(uint64_t address, uint64_t bytes, bool is_written) const {
  const auto needed = is_written ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
  const std::lock_guard lock(mutex_);
  const Record* record = holder(address);
  if (!record || record->state == State::Freed) return false;
  while (record->protection >= needed && record->end() - address < bytes) {
    const Record* next = holder(record->end());
    if (!next || record->kind != MemoryKind::Mapping || next->kind != MemoryKind::Mapping) return false;
    record = next;
  }
  return record->protection >= needed;
}

bool MemoryRegistry::fits(CUdevice device, uint64_t bytes) { return bytes <= memory_capacity() - used_bytes_[device]; }

bool MemoryRegistry::charge(CUdevice device, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!fits(device, bytes)) return false;
  used_bytes_[device] += bytes;
  return true;
}

void MemoryRegistry::refund(CUdevice device, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  used_bytes_[device] -= bytes;
}

uint64_t MemoryRegistry::used_bytes(CUdevice device) const {
  const std::lock_guard lock(mutex_);
  const auto found = used_bytes_.find(device);
  return found == used_bytes_.end() ? 0 : found->second;
}

MemoryRegistry& memory() {
  static auto& registry = *new MemoryRegistry;
  return registry;
}

void check_still_mapped(uint64_t address, uint64_t bytes, bool is_written) {
  if (memory().covers(address, bytes, is_written)) return;
  // A small block that was freed lately is harmless, as it is to a kernel.
  const auto freed = memory().find_even_if_freed(address);
  if (freed && freed->kind != MemoryKind::Mapping && !is_unmapped(address)) return;
  fail(Failure::IllegalAddress, "a stream or graph {} {} bytes at {:#x}, which have been freed, unmapped or protected",
       is_written ? "writes" : "reads", bytes, address);
}

}  // namespace softwarp::device
