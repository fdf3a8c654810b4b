// Which bytes of device memory nothing has written.
//
// New memory is filled with a pattern, and a bit for each byte is set by the writes that are seen. A word that has lost
// the pattern counts as written too, so surfaces and kernels that aren't checked need not say what they write.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "check/region.hpp"

namespace softwarp::check {

constexpr unsigned char kUnwrittenByte = 0xcd;

class WrittenBytes {
 public:
  // Fills the memory with the pattern.
  WrittenBytes(std::byte* start, uint64_t bytes);

  uint64_t address() const { return reinterpret_cast<uint64_t>(start_); }
  bool holds(uint64_t at) const { return at - address() < bytes_; }
  // These two take an aligned access of up to 32 bytes, and have a bit for each byte.
  uint32_t unwritten(uint64_t at, unsigned bytes) const {
    const uint64_t offset = at - address();
    const uint32_t missing = ~word(offset) >> offset % 32 & first(bytes);
    return missing ? with_pattern(offset, bytes, missing) : 0;
  }
  void write(uint64_t at, unsigned bytes, uint32_t undefined = 0) {
    const uint64_t offset = at - address();
    const std::atomic_ref bits(bits_[offset / 32]);
    const uint32_t added = first(bytes) << offset % 32;
    if (bytes == 32) {
      bits.store(added, std::memory_order_relaxed);
    } else if (added & ~word(offset)) {
      bits.fetch_or(added, std::memory_order_relaxed);
    }
    if (!undefined) return;
    bits.fetch_and(~(undefined << offset % 32), std::memory_order_relaxed);
    if (offset < written_prefix_) written_prefix_ = offset;
  }
  // How many bytes in a row from here are known to be written, up to `most`.
  uint64_t written_from(uint64_t at, uint64_t most) const;
  // The address of the first byte of a range that is not.
  std::optional<uint64_t> first_unwritten(uint64_t at, uint64_t bytes) const;
  // The address up to which all bytes are known to be written.
  uint64_t written_end();
  // Any range, as far as it lies in here.
  void write_range(uint64_t at, uint64_t bytes);

 private:
  static uint32_t first(unsigned bits) { return UINT32_MAX >> (32 - bits); }
  uint32_t word(uint64_t offset) const { return std::atomic_ref(bits_[offset / 32]).load(std::memory_order_relaxed); }
  uint32_t with_pattern(uint64_t offset, unsigned bytes, uint32_t missing) const;

  std::byte* start_;
  uint64_t bytes_;
  std::atomic<uint64_t> written_prefix_ = 0;
  std::unique_ptr<uint32_t[], void (*)(void*)> bits_;
};

// For the whole process, from any thread.
void track_allocation(uint64_t address, uint64_t bytes);
void forget_allocation(uint64_t address);
// A copy or a fill by the host. The source is 0 for a fill.
void note_transfer(uint64_t to, uint64_t from, uint64_t bytes);
// Null for memory that is not tracked.
std::shared_ptr<WrittenBytes> written_bytes_at(uint64_t address);
// The address up to which all of a region's bytes are known to be written. Those that are not tracked count as such.
uint64_t written_end(const Region& region);

// Spares one thread the lock of written_bytes_at.
class WrittenCache {
 public:
  WrittenBytes* find(uint64_t address);
  // Call when the kernel has freed memory.
  void forget() { recent_ = {}; }

 private:
  std::array<std::shared_ptr<WrittenBytes>, 16> recent_;
  unsigned next_ = 0;
};

}  // namespace softwarp::check
