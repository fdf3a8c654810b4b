// Every name in NVIDIA's headers.
#include <atomic>

#include "api.hpp"
#include "device/process.hpp"

using namespace softwarp::driver;

namespace {

CUresult unwritten(const char* name, std::atomic_flag& has_said) try {
  if (!has_said.test_and_set()) softwarp::report(fmt::format("{} is not supported", name));
  return CUDA_ERROR_NOT_SUPPORTED;
} catch (const std::exception& error) {
  return result_of(error);
}

class PerThreadNullStream {
 public:
  PerThreadNullStream() { thread_.null_stream_is_per_thread = true; }
  ~PerThreadNullStream() { thread_.null_stream_is_per_thread = false; }

 private:
  HostThread& thread_ = this_thread();
};

}  // namespace

// A definition in another file takes the place of a weak one here.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define ENTRY(name, parameters)                                                      \
  extern "C" __attribute__((weak, visibility("default"))) CUresult name parameters { \
    static std::atomic_flag has_said;                                                \
    return unwritten(#name, has_said);                                               \
  }
#define PER_THREAD(name, varied, parameters, arguments) \
  CUresult name parameters {                            \
    const PerThreadNullStream scope;                    \
    return varied arguments;                            \
  }
#include "entry_points.inc"
ENTRY(cuProfilerInitialize, (const char*, const char*, int))
#undef ENTRY
#undef PER_THREAD
