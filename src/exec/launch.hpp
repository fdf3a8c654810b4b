#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "support/precision.hpp"

namespace softwarp::exec {

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t volume() const { return uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

// What running kernels ask of the device. Any worker thread may call these.
class Services {
 public:
  virtual void print(std::string_view text) = 0;  // printf's output, for the device to flush when a GPU would
  virtual uint64_t heap_allocate(uint64_t bytes, uint64_t alignment) = 0;  // 0 if the heap is full
  virtual bool heap_free(uint64_t address) = 0;  // false if heap_allocate did not give this address

 protected:
  ~Services() = default;
};

using softwarp::Precision;

// One launch of a kernel. All that it points to must outlive the run.
struct Launch {
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t stack_bytes = 1024;            // for each thread, beyond its kernel's frame
  uint32_t processor_count = 1;           // multiprocessors, as the device reports them
  const std::byte* parameters = nullptr;  // aligned to 64 bytes, and readable for 64 bytes past their end
  const uint64_t* symbols = nullptr;      // the address of each of the program's variables
  uint64_t constant_bank = 0;
  uint64_t grid_id = 0;
  uint64_t grid_workspace = 0;  // the zeroed memory that grid.sync() uses, in a cooperative launch
  Precision precision;
  Services* services = nullptr;
  Dim3 cluster;                      // in blocks; it divides the grid
  uint32_t is_explicit_cluster = 0;  // 1 if the launch or its kernel gave that size
};

}  // namespace softwarp::exec
