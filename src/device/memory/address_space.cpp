#include "device/memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include "device/leniency.hpp"
#include "device/memory/veil.hpp"
#include "support/host_limits.hpp"

namespace softwarp::device {
namespace {

// Linux puts nothing here unasked, so the gaps between our mappings stay inaccessible without being reserved: they
// count against neither `ulimit -v` nor vm.max_map_count. Addresses rise, and come round again only at the end.
constexpr uint64_t kRegionBegin = 0x2000'0000'0000;
constexpr uint64_t kRegionEnd = 0x5000'0000'0000;
// No round number, so that an index which is wrong by one seldom reaches a neighbour.
constexpr uint64_t kGapBytes = 723 * kHugePageBytes;

constexpr uint64_t kRunBytes = 16 << 20;
// An access just outside an allocation seldom faults on a GPU, and programs rely on that unawares.
constexpr uint64_t kRunMarginBytes = 4096;

uint64_t next_hint(uint64_t bytes, uint64_t alignment) {
  static std::mutex mutex;
  static uint64_t cursor = kRegionBegin;
  const std::lock_guard lock(mutex);
  if (cursor + alignment + bytes > kRegionEnd) cursor = kRegionBegin;
  const uint64_t hint = round_up(cursor, alignment);
  cursor = hint + bytes + kGapBytes;
  return hint;
}

uint64_t map_inaccessible(uint64_t hint, uint64_t bytes) {
  void* pages = mmap(pointer_to(hint), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? 0 : address_of(pages);
}

}  // namespace

uint64_t page_bytes() {
  static const uint64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

uint64_t machine_memory_bytes() {
  static const uint64_t bytes = usable_memory_bytes();
  return bytes;
}

// Each reservation ends with a page that stays inaccessible, for hosts that do not take our hint.
uint64_t reserve_pages(uint64_t bytes, uint64_t alignment) {
  alignment = std::max(alignment, kHugePageBytes);
  if (std::max(bytes, alignment) > (kRegionEnd - kRegionBegin) / 2) return 0;
  bytes = round_up(bytes, page_bytes()) + page_bytes();
  const uint64_t begin = map_inaccessible(next_hint(bytes, alignment), bytes + alignment);
  if (!begin) return 0;
  const uint64_t address = round_up(begin, alignment);
  if (address != begin) munmap(pointer_to(begin), address - begin);
  munmap(pointer_to(address + bytes), begin + alignment - address);
  return address;
}

uint64_t allocate_pages(uint64_t bytes, Residence residence) {
  const uint64_t address = reserve_pages(bytes);
  if (!address) return 0;
  constexpr int kOpen = PROT_READ | PROT_WRITE;
  const bool is_open = residence == Residence::Device ? put_behind_veil(address, bytes, kOpen)
                                                      : mprotect(pointer_to(address), bytes, kOpen) == 0;
  if (!is_open) {
    free_pages(address, bytes);
    return 0;
  }
  madvise(pointer_to(address), bytes, MADV_HUGEPAGE);
  // With a GPU, a forked child inherits only pinned memory.
  if (is_strict() && residence != Residence::Host) madvise(pointer_to(address), bytes, MADV_DONTFORK);
  return address;
}

void free_pages(uint64_t address, uint64_t bytes) {
  take_from_veil(address);
  munmap(pointer_to(address), bytes + page_bytes());
}

bool is_in_own_region(uint64_t address) { return address >= kRegionBegin && address < kRegionEnd; }

bool is_unmapped(uint64_t address) {
  // Outside our region only the lowest pages are suspected, which spares copies of ordinary memory a system call.
  constexpr uint64_t kLowestMapping = 65536;
  if (!is_in_own_region(address)) return address < kLowestMapping;
  unsigned char is_resident = 0;
  return mincore(pointer_to(address - address % page_bytes()), 1, &is_resident) != 0 && errno == ENOMEM;
}

uint64_t SmallBlocks::take(uint64_t bytes) {
  auto best = by_size_.lower_bound({bytes, 0});
  if (best == by_size_.end()) {
    const uint64_t run = allocate_pages(kRunBytes + 2 * kRunMarginBytes, residence_);
    if (!run) return 0;
    add_hole(run + kRunMarginBytes, kRunBytes);
    best = by_size_.lower_bound({bytes, 0});
  }
  const auto [hole_bytes, address] = *best;
  remove_hole(by_address_.find(address));
  if (hole_bytes > bytes) add_hole(address + bytes, hole_bytes - bytes);
  return address;
}

void SmallBlocks::give_back(uint64_t address, uint64_t bytes) {
  if (const auto after = by_address_.find(address + bytes); after != by_address_.end()) {
    bytes += after->second;
    remove_hole(after);
  }
  if (auto before = by_address_.lower_bound(address); before != by_address_.begin()) {
    --before;
    if (before->first + before->second == address) {
      address = before->first;
      bytes += before->second;
      remove_hole(before);
    }
  }
  if (bytes == kRunBytes) {
    free_pages(address - kRunMarginBytes, kRunBytes + 2 * kRunMarginBytes);
  } else {
    add_hole(address, bytes);
  }
}

void SmallBlocks::add_hole(uint64_t address, uint64_t bytes) {
  by_address_.emplace(address, bytes);
  by_size_.emplace(bytes, address);
}

void SmallBlocks::remove_hole(Holes::iterator hole) {
  by_size_.erase({hole->second, hole->first});
  by_address_.erase(hole);
}

}  // namespace softwarp::device
