// Pools whose allocations other processes map.
#include <sys/mman.h>
#include <unistd.h>

#include "device/context.hpp"
#include "device/memory/pool.hpp"

namespace softwarp::device {
namespace {

struct PoolFile {
  PoolIdentity identity;
  CUmemPoolProps properties;
};

}  // namespace

int MemoryPool::share() const {
  require(properties_.handleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && !origin_);
  const PoolFile contents{{getpid(), key()}, properties_};
  const int file = memfd_create("softwarp-pool", MFD_CLOEXEC);
  if (file >= 0 && write(file, &contents, sizeof contents) == sizeof contents) return file;
  close(file);
  refuse(CUDA_ERROR_OUT_OF_MEMORY);
}

std::shared_ptr<MemoryPool> MemoryPool::import(int file) {
  PoolFile contents{};
  require(pread(file, &contents, sizeof contents, 0) == sizeof contents);
  auto pool = create(nullptr, contents.properties);
  pool->origin_ = contents.identity;
  return pool;
}

SharedPoolRange MemoryPool::share_allocation(uint64_t address) {
  const auto allocation = memory().find(address);
  require(allocation && allocation->kind == MemoryKind::Pool);
  const auto pool = get(allocation->pool);
  require(pool->properties_.handleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  return {{getpid(), pool->key()}, share_memory(address, MemoryKind::Pool)};
}

uint64_t MemoryPool::import_allocation(const SharedPoolRange& shared) {
  require(origin_ == shared.pool);
  const uint64_t address = import_memory(shared.range, *Context::current());
  memory().set(address, &Allocation::pool, handle());
  usage_.add(shared.range.bytes);
  return address;
}

}  // namespace softwarp::device
