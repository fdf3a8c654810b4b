// The way into a library: its objects, its refusals, and its exported names.
#pragma once

#include <cuda.h>
#include <library_types.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "signature.hpp"

namespace softwarp::shim {

extern const int kLibraryMajor;
extern const int kCudaMajor;

// Each library defines this, with its own codes.
extern const struct Statuses {
  int not_initialized;
  int invalid_value;
  int not_supported;
  int execution_failed;
  int out_of_memory;
  int internal_error;
} kStatuses;

// Caught by the entry point, which reports the reason, if any.
struct Refusal {
  int status;
  std::string reason;
};

[[noreturn]] void refuse(int status, std::string_view reason = {});
[[noreturn]] void unsupported(std::string_view what);
void require(bool legal, std::string_view argument, int status = kStatuses.invalid_value);
void check(CUresult result, int status = kStatuses.execution_failed);

// For a pointer that the call itself follows. NVIDIA's libraries crash on one to the device's memory.
void require_on_host(const void* pointer, std::string_view argument);

template <typename T>
T& on_host(T* pointer, std::string_view argument = "the result") {
  require_on_host(pointer, argument);
  return *pointer;
}

// The routine that this thread has entered last.
const char*& current_routine();
int status_of_exception();

// Makes sure that some context is current, and returns it.
CUcontext initialize_context(CUcontext fallback = nullptr);

// What a program creates and destroys. All are listed, so that a stale pointer is refused and not followed.
class Object {
 public:
  Object();
  Object(const Object&) : Object() {}
  Object& operator=(const Object&) = default;
  ~Object();

  static void enter(const Object* object, int status = kStatuses.invalid_value);
};

// An object that puts work into a stream.
struct Handle : Object {
  Handle();
  static void enter(const Handle* handle, int status = kStatuses.not_initialized);

  CUcontext context;
  unsigned long long context_id = 0;
  CUstream stream = nullptr;
  bool has_scalars_on_device = false;
};

// What a routine sees in place of a parameter's type.
template <typename T>
struct Standard : std::type_identity<T> {};
template <typename T>
struct Standard<const T> : std::type_identity<const typename Standard<T>::type> {};
template <typename T>
struct Standard<T*> : std::type_identity<typename Standard<T>::type*> {};

template <typename T>
T adopt(T value) {
  return value;
}

// An object comes checked, and by reference.
template <typename T>
decltype(auto) adopt(T* pointer) {
  if constexpr (requires { T::enter(pointer); }) {
    T::enter(pointer);
    return *pointer;
  } else {
    return reinterpret_cast<typename Standard<T*>::type>(pointer);
  }
}

template <typename T>
void create(T** object) {
  T*& result = on_host(object);
  result = new T;
}

template <typename T>
void destroy(const T& object) {
  delete &object;
}

template <auto field, typename Owner, typename T>
void get_field(const Owner& owner, T* value) {
  on_host(value) = static_cast<T>(owner.*field);
}

// For a mode that counts from 0.
template <auto field, int most, typename Owner, typename T>
void set_field(Owner& owner, T value) {
  require(value >= 0 && value <= most, "the mode");
  owner.*field = static_cast<std::remove_reference_t<decltype(owner.*field)>>(value);
}

inline void set_stream(Handle& handle, CUstream stream) { handle.stream = stream; }

// For the calls named GetProperty.
void give_version_part(int minor, libraryPropertyType part, int* value);

}  // namespace softwarp::shim

#define ADOPTED(name, index) softwarp::shim::adopt(ARGUMENT(name, index))

#define ENTRY_BODY(name, Status, ...)                     \
  try {                                                   \
    softwarp::shim::current_routine() = #name;            \
    __VA_ARGS__(EACH_OF_##name(ADOPTED, name));           \
    return {};                                            \
  } catch (...) {                                         \
    return Status(softwarp::shim::status_of_exception()); \
  }

// Defines a function of NVIDIA's header by one of ours, or a template, that throws its refusals. The library includes
// its "arity.inc".
#define ENTRY(name, ...)                                                       \
  softwarp::Result<decltype(name)>::type name(EACH_OF_##name(PARAMETER, name)) \
      ENTRY_BODY(name, softwarp::Result<decltype(name)>::type, __VA_ARGS__)
