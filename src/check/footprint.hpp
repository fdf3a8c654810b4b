#pragma once

#include <array>
#include <vector>

#include "check/reporter.hpp"
#include "check/strips.hpp"

namespace softwarp::check {

enum class Use : uint8_t { Read, Write, Atomic, Allocate, Free };

// Bytes in a row that one piece of a stream's work uses.
struct Touch {
  uint64_t start = 0;
  uint64_t end = 0;
  Use use{};
  uint32_t site = 0;  // in a kernel
  Thread thread;      // one that ran it
};

// The global memory that some blocks of a launch use. It is exact, but stops growing at a number of ranges.
class Footprint {
 public:
  explicit Footprint(size_t capacity) : capacity_(capacity) {}

  void add(const interp::MemoryAccess& access, const Strips& strips);
  void add(const Touch& touch);
  void add(const Footprint& other);
  // With those of one instruction joined where they meet.
  std::vector<Touch> take();

 private:
  void join();

  size_t capacity_;
  bool is_full_ = false;
  std::vector<Touch> touches_;
  std::array<uint32_t, 64> latest_{};  // by site: where its last touch may be
};

}  // namespace softwarp::check
