#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace softwarp::exec {

// Uninitialised numbers that start at a cache line.
template <typename T>
class AlignedArray {
 public:
  T* data() const { return start_.get(); }

  // Growing loses the contents.
  void reserve(size_t count) {
    if (count <= count_) return;
    start_.reset(static_cast<T*>(::operator new(count * sizeof(T), kAlignment)));
    count_ = count;
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* start) const { ::operator delete(start, kAlignment); }
  };

  std::unique_ptr<T, Free> start_;
  size_t count_ = 0;
};

}  // namespace softwarp::exec
