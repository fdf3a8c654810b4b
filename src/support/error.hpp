#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace softwarp {

// Failures are told apart by what the user must do next. The CUDA libraries map each to an error code.
enum class Failure : uint8_t {
  InvalidInput,  // a malformed file, option or setting
  InvalidPtx,    // ptxas would reject it too
  Unsupported,   // valid, but outside what Softwarp implements
  Limit,         // past a limit that Softwarp states
  OutOfMemory,
  Internal,  // a bug in Softwarp

  // Faults of a running kernel.
  IllegalAddress,
  MisalignedAddress,
  IllegalInstruction,
  InvalidPc,
  StackOverflow,
  Trap,
  Assertion,
  Deadlock,
  Timeout,
};

// The one exception type. It never leaves a library: the C interfaces catch it.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message) : std::runtime_error(message), failure_(failure) {}
  Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

template <typename... Args>
[[noreturn]] void fail(Failure failure, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(failure, fmt::format(format, std::forward<Args>(args)...));
}

// Writes "softwarp: MESSAGE" to standard error, as one write.
void report(std::string_view message);

}  // namespace softwarp
