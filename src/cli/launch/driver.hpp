#pragma once

#include <cstdint>
#include <string>

#include "support/tool_table.hpp"

namespace softwarp::cli {

enum class DeviceKind : uint8_t { Softwarp, Gpu };

// A CUDA driver, with the primary context of its first device current. Softwarp's reads its settings once and stays
// loaded, so a process makes one of these at most.
class Driver {
 public:
  explicit Driver(DeviceKind kind);

  // Calls a function of the driver API, whose parameters must have just these types. Throws if it fails.
  template <typename... Args>
  void operator()(const char* name, Args... args) const {
    check(name, reinterpret_cast<int (*)(Args...)>(find(name))(args...));
  }

  // Throws unless the result is CUDA_SUCCESS.
  void check(const char* name, int result) const;
  std::string device_name() const;
  // Only Softwarp's has these.
  const ToolTable& tools() const;

 private:
  void* find(const char* name) const;

  void* library_ = nullptr;
  int device_ = 0;
};

}  // namespace softwarp::cli
