// Where device memory lies in the host's address space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "support/round_up.hpp"

namespace softwarp::device {

// Where a GPU would keep some memory.
enum class Residence : uint8_t { Device, Host, Managed };

constexpr uint64_t kHugePageBytes = 2 << 20;

inline std::byte* pointer_to(uint64_t address) { return reinterpret_cast<std::byte*>(address); }
inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
uint64_t page_bytes();
uint64_t machine_memory_bytes();

// Inaccessible pages, far from any others, at an address that was not in use lately. It is aligned to a huge page at
// least. Returns 0 if the host refuses.
uint64_t reserve_pages(uint64_t bytes, uint64_t alignment = kHugePageBytes);
// The same, but readable, writable and zero.
uint64_t allocate_pages(uint64_t bytes, Residence residence);
void free_pages(uint64_t address, uint64_t bytes);
// False where the host chose the address, and so may soon give it to something else.
bool is_in_own_region(uint64_t address);
// Whether nothing is mapped at this address.
bool is_unmapped(uint64_t address);

// Small blocks, cut by best fit from a few large runs of pages. It keeps no record inside them, where a kernel could
// overwrite it.
class SmallBlocks {
 public:
  static constexpr uint64_t kLargest = 1 << 20;

  explicit SmallBlocks(Residence residence) : residence_(residence) {}

  // Blocks are aligned to the greatest power of two that divides all the sizes asked for. Returns 0 if the host
  // refuses.
  uint64_t take(uint64_t bytes);
  void give_back(uint64_t address, uint64_t bytes);

 private:
  using Holes = std::map<uint64_t, uint64_t>;

  void add_hole(uint64_t address, uint64_t bytes);
  void remove_hole(Holes::iterator hole);

  Residence residence_;
  Holes by_address_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
};

}  // namespace softwarp::device
