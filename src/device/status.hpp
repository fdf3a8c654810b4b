// The device speaks in the driver API's error codes and descriptors, so that they need no second set of names.
#pragma once

#include <cuda.h>

#include <exception>

#include "support/error.hpp"

namespace softwarp::device {

// A call that a GPU would refuse too. The user sees its message, if it has one.
class Refusal : public Error {
 public:
  Refusal(CUresult result, const std::string& message) : Error(Failure::InvalidInput, message), result_(result) {}
  CUresult result() const { return result_; }

 private:
  CUresult result_;
};

[[noreturn]] void refuse(CUresult result);

template <typename... Args>
[[noreturn]] void refuse(CUresult result, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(result, fmt::format(format, std::forward<Args>(args)...));
}

inline void require(bool condition, CUresult result = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) refuse(result);
}

// What a pointer argument points to.
template <typename T>
T& given(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

CUresult result_of(const std::exception& error);

}  // namespace softwarp::device
