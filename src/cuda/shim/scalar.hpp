#pragma once

#include "shim/elements.hpp"
#include "shim/work.hpp"

namespace softwarp::shim {

// A scalar argument: read at the call if it is on the host, and when the work runs if it is on the device.
template <typename T>
class Scalar {
 public:
  Scalar(Work& work, const char* name, const T* pointer) : Scalar(work, name, pointer, kTypeOf<T>) {}
  Scalar(Work& work, const char* name, const void* pointer, cudaDataType type)
      : Scalar(work, name, pointer, type, work.handle().has_scalars_on_device) {}

  Scalar(Work& work, const char* name, const void* pointer, cudaDataType type, bool is_on_device) : type_(type) {
    if (is_on_device) {
      work.reads(name, {element_bytes(type), pointer});
      on_device_ = pointer;
    } else {
      require_on_host(pointer, name);
      value_ = load<T>(type, pointer);
    }
  }

  T get() const { return on_device_ != nullptr ? load<T>(type_, on_device_) : value_; }
  bool known_to_be_zero() const { return on_device_ == nullptr && value_ == T{}; }

  // Names an operand that this factor multiplies. With a zero, it need not exist.
  void multiplies(Work& work, const char* name, const Place& place, const Shape& shape) const {
    if (!known_to_be_zero()) work.reads(name, place, on_device_ != nullptr ? some_of(shape) : shape);
  }

  // Names a result to which this factor of its old value is added. With a zero, that is not read.
  void scales(Work& work, const char* name, const Place& place, const Shape& shape) const {
    if (known_to_be_zero()) return work.writes(name, place, shape);
    work.updates(name, place, on_device_ != nullptr ? some_of(shape) : shape);
  }

 private:
  const void* on_device_ = nullptr;
  cudaDataType type_;
  T value_{};
};

}  // namespace softwarp::shim
