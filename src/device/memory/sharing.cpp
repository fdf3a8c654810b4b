#include "device/memory/sharing.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>

#include "device/context.hpp"
#include "device/memory/veil.hpp"

namespace softwarp::device {
namespace {

struct Pages {
  Pages(uint64_t address, uint64_t size)
      : begin(address - address % page_bytes()), bytes(round_up(address + size, page_bytes()) - begin) {}

  bool map(uint64_t at, int file) const {
    return mmap(pointer_to(at), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset()) != MAP_FAILED;
  }
  off_t offset() const { return static_cast<off_t>(begin); }

  uint64_t begin;
  uint64_t bytes;
};

void require_of_system(bool succeeded) {
  if (!succeeded) refuse(CUDA_ERROR_OPERATING_SYSTEM, "cannot share memory: {}", std::strerror(errno));
}

uint64_t inode_of(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 ? status.st_ino : 0;
}

// One sparse file in which a page's offset is its address, so that small allocations which share a page can all be
// exported.
int shared_file() {
  constexpr off_t kAddressSpaceBytes = off_t{1} << 47;
  static const int file = [] {
    const int made = memfd_create("softwarp-ipc", MFD_CLOEXEC);
    require_of_system(made >= 0 && ftruncate(made, kAddressSpaceBytes) == 0);
    return made;
  }();
  return file;
}

// The start of the file, where no allocation lies, has a byte for each address that says whether it has been freed.
off_t freed_mark(uint64_t address) { return static_cast<off_t>(address >> 9); }

void mark_freed(const Allocation& allocation, bool is_freed) {
  require_of_system(pwrite(shared_file(), &is_freed, 1, freed_mark(allocation.address)) == 1);
}

bool is_marked_freed(int file, uint64_t address) {
  char mark = 0;
  return pread(file, &mark, 1, freed_mark(address)) == 1 && mark;
}

// By the allocation's id.
std::map<uint64_t, Pages>& moved_allocations() {
  static auto& moved = *new std::map<uint64_t, Pages>;
  return moved;
}

void move_into_file(const Allocation& allocation) {
  auto& moved = moved_allocations();
  if (moved.contains(allocation.id)) return;
  std::erase_if(moved, [](const auto& entry) {
    const Pages& old = entry.second;
    return is_unmapped(old.begin) && fallocate(shared_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, old.offset(),
                                               static_cast<off_t>(old.bytes)) == 0;
  });
  const DeviceAccess access;
  mark_freed(allocation, false);
  const Pages pages(allocation.address, allocation.bytes);
  for (uint64_t done = 0; done < pages.bytes;) {
    const uint64_t next = pages.begin + done;
    const ssize_t written = pwrite(shared_file(), pointer_to(next), pages.bytes - done, static_cast<off_t>(next));
    require_of_system(written > 0);
    done += written;
  }
  require_of_system(pages.map(pages.begin, shared_file()));
  moved.emplace(allocation.id, pages);
}

struct OpenHandle {
  SharedRange range;
  uint64_t context_id;
  uint64_t count;
};

std::map<uint64_t, OpenHandle>& open_handles() {
  static auto& by_address = *new std::map<uint64_t, OpenHandle>;
  return by_address;
}

}  // namespace

SharedRange share_memory(uint64_t address, MemoryKind kind) {
  Context::drain_all();
  const auto allocation = memory().find(address);
  require(allocation && allocation->residence == Residence::Device && allocation->kind == kind);
  move_into_file(*allocation);
  return {getpid(), shared_file(), inode_of(shared_file()), allocation->address, allocation->bytes};
}

void stop_sharing(const Allocation& allocation) {
  if (moved_allocations().contains(allocation.id)) mark_freed(allocation, true);
}

uint64_t import_memory(const SharedRange& range, const Context& context) {
  require(range.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  const Pages pages(range.address, range.bytes);
  const int file = open(fmt::format("/proc/{}/fd/{}", range.process, range.file).c_str(), O_RDWR | O_CLOEXEC);
  require(file >= 0);
  const bool is_there = inode_of(file) == range.inode && !is_marked_freed(file, range.address);
  const uint64_t begin = is_there ? reserve_pages(pages.bytes) : 0;
  const bool is_mapped = begin != 0 && pages.map(begin, file);
  close(file);
  if (begin != 0 && !is_mapped) free_pages(begin, pages.bytes);
  if (!is_there) refuse(CUDA_ERROR_INVALID_VALUE, "the memory that the handle names has been freed");
  require(is_mapped);
  const uint64_t address = begin + (range.address - pages.begin);
  memory().adopt({.bytes = range.bytes, .kind = MemoryKind::Imported, .device = context.device(), .address = address});
  return address;
}

void close_imported_memory(uint64_t address) {
  const auto allocation = memory().find(address);
  require(allocation && allocation->kind == MemoryKind::Imported && allocation->address == address);
  const Pages pages(address, allocation->bytes);
  memory().free(address);
  free_pages(pages.begin, pages.bytes);
}

uint64_t open_ipc_memory(const SharedRange& range, const Context& context) {
  for (auto& [address, handle] : open_handles()) {
    if (handle.range != range || handle.context_id != context.id()) continue;
    ++handle.count;
    return address;
  }
  const uint64_t address = import_memory(range, context);
  open_handles()[address] = {range, context.id(), 1};
  return address;
}

void close_ipc_memory(uint64_t address) {
  const auto found = open_handles().find(address);
  require(found != open_handles().end());
  if (--found->second.count > 0) return;
  open_handles().erase(found);
  Context::drain_all();
  close_imported_memory(address);
}

}  // namespace softwarp::device
