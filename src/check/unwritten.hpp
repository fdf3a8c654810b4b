// Which bytes of device memory nothing has written.
//
// New memory is filled with a pattern, and a bit for each byte is set by the writes that are seen. A word that has lost
// the pattern counts as written too, so cuBLAS, surfaces and kernels that aren't checked need not say what they write.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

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
    const uint32_t missing = ~bits_[offset / 32] >> offset % 32 & first(bytes);
    return missing ? with_pattern(offset, bytes, missing) : 0;
  }
  void write(uint64_t at, unsigned bytes, uint32_t undefined = 0) {
    const uint64_t offset = at - address();
    bits_[offset / 32] = (bits_[offset / 32] | first(bytes) << offset % 32) & ~(undefined << offset % 32);
  }
  // How many bytes in a row from here are known to be written, up to `most`.
  uint64_t written_from(uint64_t at, uint64_t most) const;
  // Any range, as far as it lies in here.
  void write_range(uint64_t at, uint64_t bytes);

 private:
  static uint32_t first(unsigned bits) { return UINT32_MAX >> (32 - bits); }
  uint32_t with_pattern(uint64_t offset, unsigned bytes, uint32_t missing) const;

  std::byte* start_;
  uint64_t bytes_;
  std::unique_ptr<uint32_t[], void (*)(void*)> bits_;
};

// For the whole process, from any thread.
void track_allocation(uint64_t address, uint64_t bytes);
void forget_allocation(uint64_t address);
// A copy or a fill by the host. The source is 0 for a fill.
void note_transfer(uint64_t to, uint64_t from, uint64_t bytes);
// Null for memory that is not tracked.
std::shared_ptr<WrittenBytes> written_bytes_at(uint64_t address);

}  // namespace softwarp::check
