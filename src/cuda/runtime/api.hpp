// What every entry point of the runtime shares: the calling thread's state, and the way to the driver.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <bit>
#include <cstddef>
#include <type_traits>

#include "../signature.hpp"

namespace softwarp::runtime {

struct ThreadState {
  cudaError_t last_error = cudaSuccess;
  int device = 0;                  // used while no context is current
  bool per_thread_stream = false;  // inside a _ptsz or _ptds call
};
extern constinit thread_local ThreadState this_thread;

// The runtime and the driver number their errors alike. Entry points catch what these throw.
inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw error;
}
inline void check(CUresult result) { require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result)); }

template <typename T>
T& required(T* argument) {
  require(argument != nullptr);
  return *argument;
}

// Makes `error` the thread's last error if it is one, and returns it.
cudaError_t record(cudaError_t error);
cudaError_t record_exception();

inline void no_preparation() {}
void initialize_driver();
// Leaves a context current: the one that the program chose through the driver, or else the device's primary one.
void initialize_context();
CUcontext current_context();
CUcontext primary_context(int device);

// Runs the body of an entry point, which returns a code of either API, or nothing.
template <void (*prepare)() = initialize_context, typename Body>
cudaError_t enter(Body body) noexcept {
  try {
    prepare();
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return cudaSuccess;
    } else {
      return record(static_cast<cudaError_t>(body()));
    }
  } catch (...) {
    return record_exception();
  }
}

template <typename T>
concept Sized = requires { sizeof(T); };

// Turns an argument of the runtime into its twin in the driver, or back. The twins have the same layout and numbering.
template <typename To, typename From>
To as(From from) {
  if constexpr (std::is_same_v<To, CUstream>) {
    return from == nullptr && this_thread.per_thread_stream ? CU_STREAM_PER_THREAD : from;
  } else if constexpr (std::is_convertible_v<From, To>) {
    return from;
  } else if constexpr (std::is_pointer_v<To> || std::is_pointer_v<From> || std::is_class_v<To>) {
    using Source = std::remove_pointer_t<From>;
    using Target = std::remove_pointer_t<To>;
    if constexpr (Sized<Source> && Sized<Target>) static_assert(sizeof(Source) == sizeof(Target));
    return std::bit_cast<To>(from);
  } else {
    return static_cast<To>(from);
  }
}

template <typename... Params, typename... Args>
CUresult call(CUresult (*function)(Params...), Args... args) {
  return function(as<Params>(args)...);
}

template <typename... Params, typename... Args>
cudaError_t forward(CUresult (*function)(Params...), Args... args) {
  return enter([&] { return call(function, args...); });
}

}  // namespace softwarp::runtime

#define FORWARD_AFTER(prepare, name, count, function)                          \
  cudaError_t name(EACH_##count(PARAMETER, name)) {                            \
    using namespace softwarp::runtime;                                         \
    const auto pass = [](auto... args) { return call(function, args...); };    \
    return enter<prepare>([&] { return pass(EACH_##count(ARGUMENT, name)); }); \
  }

// Defines a call that passes its arguments to the driver as they are.
#define FORWARD(name, count, function) FORWARD_AFTER(initialize_context, name, count, function)
// The same for a call that must not create a context.
#define FORWARD_WITHOUT_CONTEXT(name, count, function) FORWARD_AFTER(initialize_driver, name, count, function)

// Defines the variant of a call for which the default stream is the thread's own.
#define PER_THREAD(name, count, suffix) PER_THREAD_EXPANDED(name, count, suffix)
#define PER_THREAD_EXPANDED(name, count, suffix)                       \
  extern "C" cudaError_t name##suffix(EACH_##count(PARAMETER, name)) { \
    softwarp::runtime::this_thread.per_thread_stream = true;           \
    const cudaError_t result = name(EACH_##count(ARGUMENT, name));     \
    softwarp::runtime::this_thread.per_thread_stream = false;          \
    return result;                                                     \
  }
#define FORWARD_WITH_PTSZ(name, count, function) FORWARD(name, count, function) PER_THREAD(name, count, _ptsz)
