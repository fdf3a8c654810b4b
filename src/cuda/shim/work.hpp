// The way onto a stream: a routine names the device memory that it touches, and then gives the code that does so.
#pragma once

#include <cstdint>
#include <functional>

#include "shim/entry.hpp"
#include "support/library_table.hpp"

namespace softwarp::shim {

// In elements, column by column.
struct Shape {
  int64_t rows;
  int64_t columns = 1;
  int64_t ld = 0;
  bool is_partial = false;
};

inline Shape strided(int64_t count, int64_t increment) {
  if (increment == 1) return {count};
  return {1, count, increment < 0 ? -increment : increment};
}

// For a routine that touches only some of the elements, as of a triangular matrix.
inline Shape some_of(Shape shape) {
  shape.is_partial = true;
  return shape;
}

// Where an operand is: alone, or one for each problem of a batch, a stride apart or listed in an array on the device.
struct Place {
  template <typename T>
  Place(const T* pointer, int64_t count = 1, int64_t stride = 0) : Place(sizeof(T), pointer, count, stride) {}
  template <typename T>
  Place(T* const* list, int64_t count) : Place(sizeof(T), list, count, 0, true) {}
  Place(size_t element_bytes, const void* pointer, int64_t count = 1, int64_t stride = 0, bool is_list = false)
      : element_bytes(element_bytes), pointer(pointer), count(count), stride(stride), is_list(is_list) {}

  template <typename T = char>
  T* at(int64_t index) const {
    if (is_list) return static_cast<T* const*>(pointer)[index];
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) + index * stride * element_bytes);
  }

  size_t element_bytes;
  const void* pointer;
  int64_t count;
  int64_t stride;
  bool is_list;
  size_t alignment = element_bytes;
};

class Work {
 public:
  explicit Work(const Handle& handle) : Work(handle, handle.stream) {}
  Work(const Handle& handle, CUstream stream);
  ~Work();

  // An operand that has no elements need not exist.
  void reads(const char* name, const Place& place, const Shape& shape = {1});
  void writes(const char* name, const Place& place, const Shape& shape = {1});
  void updates(const char* name, const Place& place, const Shape& shape = {1});

  // Runs `body` in the stream's order, or makes it a node of the graph that the stream is capturing.
  void submit(std::function<void()> body);
  // For a routine with a result on the host. `body` may refer to the caller's variables, and refuse the call.
  void run_and_wait(const std::function<void()>& body);
  // For a body that waits for other streams or processes. It holds up neither `fork` nor `exit`.
  void submit_blocking(std::function<void()> body);

  const Handle& handle() const { return handle_; }

 private:
  void add(const char* name, LibraryOperand::Use use, const Place& place, const Shape& shape);

  const Handle& handle_;
  CUstream stream_;
  LibraryCall call_;
};

const LibraryTable& library_table();

// Whether the device can follow a pointer.
bool is_reachable(const void* pointer);
bool is_capturing(CUstream stream);

// OpenBLAS ends its threads before a fork, and hangs if they are busy. Handlers run newest first, so this is called
// once OpenBLAS has added its own.
void pause_work_during_forks();

}  // namespace softwarp::shim
