#include "cli/launch/driver.hpp"

#include <dlfcn.h>

#include "cli/environment.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {

Driver::Driver(DeviceKind kind) {
  const bool wants_gpu = kind == DeviceKind::Gpu;
  if (!wants_gpu) read_settings();
  library_ = dlopen(wants_gpu ? "libcuda.so.1" : (library_folder() + "/libcuda.so.1").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) {
    fail(Failure::InvalidInput, "cannot load {} driver: {}", wants_gpu ? "NVIDIA's" : "Softwarp's", dlerror());
  }
  (*this)("cuInit", 0U);
  (*this)("cuDeviceGet", &device_, 0);
  if (wants_gpu && device_name().find("Softwarp") != std::string::npos) {
    fail(Failure::InvalidInput, "a GPU was asked for, but libcuda.so.1 is Softwarp's; do this outside 'softwarp run'");
  }
  void* context = nullptr;
  (*this)("cuDevicePrimaryCtxRetain", &context, device_);
  (*this)("cuCtxSetCurrent", context);
}

std::string Driver::device_name() const {
  char name[256] = {};
  (*this)("cuDeviceGetName", &name[0], static_cast<int>(sizeof name - 1), device_);
  return name;
}

const ToolTable& Driver::tools() const {
  const ToolTable* table = nullptr;
  (*this)("cuGetExportTable", &table, kToolTableId.data());
  return *table;
}

void* Driver::find(const char* name) const {
  void* function = dlsym(library_, name);
  if (function == nullptr) fail(Failure::Unsupported, "the driver has no {}", name);
  return function;
}

void Driver::check(const char* name, int result) const {
  if (result == 0) return;
  const char* error = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(find("cuGetErrorName"))(result, &error);
  fail(Failure::InvalidInput, "{} failed with {} ({})", name, error != nullptr ? error : "an unknown error", result);
}

}  // namespace softwarp::cli
