#include "device/memory/allocation.hpp"

#include <sys/mman.h>
#include "device/checking.hpp"
#include "device/context.hpp"
#include "device/memory/pool.hpp"
#include "device/memory/sharing.hpp"

namespace softwarp::device {
namespace {

Allocation allocation_at(uint64_t address, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  const auto allocation = memory().find(address);
  if (!allocation || allocation->address != address) checking::report_invalid_free(address);
  require(allocation.has_value(), otherwise);
  require(allocation->address == address && allocation->state == Allocation::State::Live);
  return *allocation;
}

// As pinning does, this faults the pages in. A kernel before Linux 5.14 cannot, and then any are taken.
bool can_be_pinned(uint64_t address, uint64_t bytes, bool is_written) {
  const int advice = is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  const uint64_t offset = address % page_bytes();
  return madvise(pointer_to(address - offset), offset + bytes, advice) == 0 || madvise(nullptr, 0, advice) != 0;
}

// It needs no current context.
void free_after_use(const Allocation& allocation) {
  if (!allocation.pool) Context::drain_all();
  if (const auto owner = Context::find(allocation.context)) owner->catch_up();
  stop_sharing(allocation);
  allocation.pool ? free_without_waiting(allocation) : free_now(allocation_at(allocation.address));
}

}  // namespace

uint64_t allocate(uint64_t bytes, Residence residence, unsigned flags) {
  const auto context = Context::current();
  require(bytes > 0);
  return memory().allocate({bytes, MemoryKind::Plain, residence, context->device(), context->handle(), nullptr, flags});
}

void register_host_memory(uint64_t address, uint64_t bytes, unsigned flags) {
  const auto context = Context::current();
  require(flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY && address + bytes > address && !is_unmapped(address));
  const auto other = memory().find(address);
  require(!other || other->kind == MemoryKind::Registered);
  if (flags & CU_MEMHOSTREGISTER_IOMEMORY)
    refuse(CUDA_ERROR_INVALID_VALUE, "the range is not the I/O memory of another device");
  if (!can_be_pinned(address, bytes, !(flags & CU_MEMHOSTREGISTER_READ_ONLY)))
    refuse(CUDA_ERROR_INVALID_VALUE,
           "the whole range must be mapped, and writable unless it is registered as read-only");
  Allocation range{bytes,
                   MemoryKind::Registered,
                   Residence::Host,
                   context->device(),
                   context->handle(),
                   nullptr,
                   flags | CU_MEMHOSTREGISTER_DEVICEMAP,
                   address};
  if (flags & CU_MEMHOSTREGISTER_READ_ONLY) range.protection = CU_MEM_ACCESS_FLAGS_PROT_READ;
  require(memory().adopt(range), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
}

void free_device_memory(uint64_t address) {
  if (address == 0) return;
  const Allocation allocation = allocation_at(address);
  require(allocation.pool || allocation.kind == MemoryKind::Graph ||
          (allocation.kind == MemoryKind::Plain && allocation.residence != Residence::Host));
  free_after_use(allocation);
}

void free_host_memory(uint64_t address) {
  if (address == 0) return;
  const Allocation allocation = allocation_at(address);
  require(allocation.kind == MemoryKind::Plain && allocation.residence == Residence::Host);
  free_after_use(allocation);
}

void unregister_host_memory(uint64_t address) {
  require(address != 0);
  const Allocation allocation = allocation_at(address, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(allocation.kind == MemoryKind::Registered);
  free_after_use(allocation);
}

}  // namespace softwarp::device
