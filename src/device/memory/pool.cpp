#include "device/memory/pool.hpp"

#include <algorithm>

#include "device/context.hpp"
#include "device/graph/capture.hpp"
#include "device/memory/graph_memory.hpp"
#include "device/ordering.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {
namespace {

struct Pools {
  std::shared_ptr<MemoryPool> standard;
  std::weak_ptr<MemoryPool> chosen;
};

// Managed memory may have no location at all.
int pool_location(const CUmemLocation& location, CUmemAllocationType type) {
  require(type == CU_MEM_ALLOCATION_TYPE_PINNED || type == CU_MEM_ALLOCATION_TYPE_MANAGED);
  const bool is_nowhere = type == CU_MEM_ALLOCATION_TYPE_MANAGED && location.type == CU_MEM_LOCATION_TYPE_NONE;
  return is_nowhere ? CU_DEVICE_INVALID : check_fixed_location(location);
}

Pools& pools_for(const CUmemLocation& location, CUmemAllocationType type) {
  static auto& pools = *new std::map<std::pair<int, CUmemAllocationType>, Pools>;
  return pools[{pool_location(location, type), type}];
}

// Takes an allocation off the books, once.
void note_free(const Allocation& allocation) {
  require(allocation.state == Allocation::State::Live);
  memory().queue_free(allocation.address);
  if (const auto pool = MemoryPool::find(allocation.pool)) pool->note_free(allocation.bytes);
}

void release(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Imported) return close_imported_memory(allocation.address);
  memory().free(allocation.address);
}

class FreeTask final : public Task {
 public:
  explicit FreeTask(const Allocation& allocation, std::vector<Point> after = {})
      : allocation_(allocation), after_(std::move(after)) {}
  void run(const ContextServices&) const override {
    for (const Point& point : after_) point.wait();
    ordering::note_free(allocation_.address, allocation_.bytes);
    release(allocation_);
  }
  void skip(const ContextServices& services) const override { run(services); }

 private:
  Allocation allocation_;
  std::vector<Point> after_;
};

}  // namespace

void Usage::set_peak(uint64_t value) {
  require(value == 0);
  peak = current;
}

MemoryPool::MemoryPool(const CUmemPoolProps& properties) : properties_(properties) {
  require(properties.handleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
  if (properties.handleTypes && properties.location.type == CU_MEM_LOCATION_TYPE_HOST)
    refuse(CUDA_ERROR_INVALID_VALUE, "a pool on the host can be shared only if its NUMA node is named");
  if (std::ranges::any_of(properties.reserved, std::identity()))
    refuse(CUDA_ERROR_INVALID_VALUE, "the reserved bytes must be zero");
  const CUmemAccessDesc own{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (pool_location(properties.location, properties.allocType) != CU_DEVICE_INVALID) rights_.set({&own, 1});
}

void MemoryPool::set_access(std::span<const CUmemAccessDesc> rights) {
  const int home = pool_location(properties_.location, properties_.allocType);
  for (const auto& [location, flags] : rights) {
    const int user = check_fixed_location(location);
    if (flags == CU_MEM_ACCESS_FLAGS_PROT_READ) refuse(CUDA_ERROR_NOT_SUPPORTED, "a pool cannot be read-only");
    if (user == kHostLocation && (home >= 0 || flags == CU_MEM_ACCESS_FLAGS_PROT_NONE))
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the host's access to a pool cannot be changed");
    if (user == home && flags == CU_MEM_ACCESS_FLAGS_PROT_NONE)
      refuse(CUDA_ERROR_INVALID_DEVICE, "a pool cannot be closed to its own device");
  }
  rights_.set(rights);
  for (const Allocation& allocation : memory().live_allocations()) {
    if (allocation.pool == handle()) memory().set(allocation.address, &Allocation::open_devices, rights_.devices());
  }
}

std::shared_ptr<MemoryPool> MemoryPool::default_for(const CUmemLocation& location, CUmemAllocationType type) {
  auto& pool = pools_for(location, type).standard;
  if (!pool) {
    pool = create(nullptr, CUmemPoolProps{.allocType = type, .location = location});
    pool->is_default_ = true;
  }
  return pool;
}

std::shared_ptr<MemoryPool> MemoryPool::current_for(const CUmemLocation& location, CUmemAllocationType type) {
  auto chosen = pools_for(location, type).chosen.lock();
  return chosen ? chosen : default_for(location, type);
}

void MemoryPool::make_current_for(const CUmemLocation& location, CUmemAllocationType type) {
  Pools& pools = pools_for(location, type);
  require(!origin_ && &pools == &pools_for(properties_.location, properties_.allocType));
  pools.chosen = shared();
}

Allocation MemoryPool::request_for(const CUmemPoolProps& properties, uint64_t bytes, MemoryKind kind) {
  const int location = pool_location(properties.location, properties.allocType);
  const bool is_managed = properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
  return {bytes, kind,
          is_managed     ? Residence::Managed
          : location < 0 ? Residence::Host
                         : Residence::Device,
          std::max(location, 0)};
}

void MemoryPool::destroy() {
  require(!is_default_);
  withdraw();
}

uint64_t MemoryPool::allocate(uint64_t bytes, Stream& stream) {
  require(!origin_);
  if (bytes == 0) return 0;
  if (stream.capture()) {
    const auto allocated = GraphMemory::open({.poolProps = properties_, .bytesize = bytes});
    stream.submit(std::make_shared<MemoryOperation>(CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocated));
    return allocated->parameters().dptr;
  }
  stream.refuse_if_captured();
  Capture::refuse_unsafe_call();
  require(properties_.maxSize == 0 || bytes <= properties_.maxSize - usage_.current, CUDA_ERROR_OUT_OF_MEMORY);
  Allocation request = request_for(properties_, bytes, MemoryKind::Pool);
  request.pool = handle();
  request.open_devices = rights_.devices();
  uint64_t address = memory().try_allocate(request);
  if (!address) {
    // Queued frees may hold the address space.
    stream.wait_until_ready();
    address = memory().allocate(request);
  }
  ordering::allocate_in(stream, address, bytes);
  usage_.add(bytes);
  untrimmed_bytes_ = std::max(untrimmed_bytes_, usage_.current);
  return address;
}

void MemoryPool::get_attribute(CUmemPool_attribute attribute, void* value) const {
  require(value && attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
          attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH);
  auto* number = static_cast<cuuint64_t*>(value);
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *number = release_threshold_; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      *number = std::max(usage_.current, std::min(untrimmed_bytes_, release_threshold_));
      break;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *number = usage_.current; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: *number = usage_.peak; break;
    default: *static_cast<int*>(value) = reuse_policies_.contains(attribute) ? reuse_policies_.at(attribute) : 1;
  }
}

void MemoryPool::set_attribute(CUmemPool_attribute attribute, const void* value) {
  const auto* number = &given(static_cast<const cuuint64_t*>(value));
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: release_threshold_ = *number; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: usage_.set_peak(*number); break;
    default:
      require(attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
              attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
      reuse_policies_[attribute] = *static_cast<const int*>(value) != 0;
  }
}

void free_in_stream(uint64_t address, Stream& stream) {
  if (!stream.capture()) Capture::refuse_unsafe_call();
  if (address == 0) return;
  if (!stream.capture()) stream.prepare();
  const auto allocation = memory().find(address);
  require(allocation && allocation->address == address);
  if (stream.capture() || allocation->kind == MemoryKind::Graph) {
    const auto freed = GraphMemory::at(address);
    require(stream.capture() || freed->is_live());
    return stream.submit(std::make_shared<MemoryOperation>(CU_GRAPH_NODE_TYPE_MEM_FREE, freed));
  }
  require(allocation->pool || allocation->residence != Residence::Managed, CUDA_ERROR_NOT_SUPPORTED);
  require(allocation->pool || (allocation->kind == MemoryKind::Plain && allocation->residence == Residence::Device));
  note_free(*allocation);
  stream.push(std::make_shared<FreeTask>(*allocation));
}

void free_without_waiting(const Allocation& allocation) {
  static auto& queue = *new auto(std::make_shared<Queue>(std::make_shared<ContextServices>(nullptr, 0)));
  std::vector<Point> work = Context::all_unfinished_work();
  if (work.empty()) return free_now(allocation);
  note_free(allocation);
  queue->push(std::make_shared<FreeTask>(allocation, std::move(work)));
}

void free_now(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Graph) {
    const auto freed = GraphMemory::at(allocation.address);
    require(freed->is_live());
    return freed->set_live(false);
  }
  note_free(allocation);
  release(allocation);
}

}  // namespace softwarp::device
