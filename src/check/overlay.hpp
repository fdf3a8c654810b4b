#pragma once

#include <unordered_map>
#include <vector>

#include "check/unwritten.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// What a block's stores have replaced in global memory.
class UndoLog {
 public:
  // Call before the store. `written` is null if all of these bytes are.
  void save(uint64_t address, uint32_t bytes, const WrittenBytes* written);
  void clear();

 private:
  friend class Overlay;
  struct Entry {
    uint64_t address;
    uint32_t bytes;
    bool is_unwritten;
  };

  std::vector<Entry> entries_;
  std::vector<std::byte> contents_;  // of the entries, in a row
};

// Global memory as a block sees it that runs a second time, and must change nothing.
class Overlay {
 public:
  // Starts from what the first run found.
  void reset(const UndoLog& log);

  // These take an aligned access of up to 32 bytes, and have a bit for each byte.
  uint32_t unwritten(uint64_t address, unsigned bytes, uint32_t beneath) const;
  void mark(uint64_t address, unsigned bytes, uint32_t undefined);

  void store(const ir::Function& function, const interp::MemoryAccess& access);
  // Corrects what a load has given.
  void load(const ir::Function& function, const interp::MemoryAccess& access) const;
  // Makes the stores real, for a block whose first run did not end.
  void flush() const;

 private:
  static constexpr unsigned kLineBytes = 32;
  struct Line {
    std::array<std::byte, kLineBytes> bytes;
    uint32_t present = 0;
    uint32_t marked = 0;
    uint32_t unwritten = 0;
  };

  void put(uint64_t address, std::byte value);

  std::unordered_map<uint64_t, Line> lines_;
};

}  // namespace softwarp::check
