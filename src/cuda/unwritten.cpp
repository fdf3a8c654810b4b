// Gives every documented name of a library a definition, which the linker drops where a real one exists.
#include <atomic>

#include "support/error.hpp"

// The runtime defines this, to set the thread's last error.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void softwarp_record_error(int) {}

[[gnu::noinline]] static int refuse(const char* name, std::atomic_flag& reported) noexcept {
  if (!reported.test_and_set()) softwarp::report(fmt::format("{} is not supported", name));
  softwarp_record_error(SOFTWARP_UNSUPPORTED);
  return SOFTWARP_UNSUPPORTED;
}

#define UNWRITTEN(name)                 \
  extern "C" [[gnu::weak]] int name() { \
    static std::atomic_flag reported;   \
    return refuse(#name, reported);     \
  }
#include "unwritten.inc"
