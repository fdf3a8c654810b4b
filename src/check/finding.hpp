#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/launch.hpp"

namespace softwarp::check {

enum class Kind : uint8_t {
  OutOfBounds,
  UseAfterFree,
  Misaligned,
  HostPointer,
  BadCopy,
  InvalidFree,
  Race,
  Uninitialized,
  DivergentBarrier,
  WrongMask,
  Deadlock,
  Fault,
  GpuError,
  Leak,
  Mbarrier,
  ProxyFence,
  ExitedBlock,
};

// As reports and suppressions spell them, in the order of Kind.
constexpr std::string_view kKindNames[] = {
    "out-of-bounds", "use-after-free", "misaligned",        "host-pointer", "bad-copy",    "invalid-free",
    "race",          "uninitialized",  "divergent-barrier", "wrong-mask",   "deadlock",    "fault",
    "gpu-error",     "leak",           "mbarrier",          "proxy-fence",  "exited-block"};

// Something that a thread did.
struct Event {
  std::string what;
  exec::Dim3 block;
  exec::Dim3 thread;
  std::string file;  // empty without line information
  uint32_t line = 0;
  std::string module;
  uint32_t ptx_line = 0;
  std::string instruction;

  // "file.cu:12", or the PTX line.
  std::string place() const;
};

struct Finding {
  std::string_view kind;
  std::string message;
  std::string symbol;         // the kernel's, if one was running
  std::vector<Event> events;  // the first is where it is reported
  std::string note;
  uint64_t count = 1;

  Finding(Kind kind, std::string message, std::vector<Event> events = {}, std::string note = {})
      : kind(kKindNames[size_t(kind)]), message(std::move(message)), events(std::move(events)), note(std::move(note)) {}

  bool is(Kind other) const { return kind == kKindNames[size_t(other)]; }
  // Equal for repeats.
  std::string identity() const;
  std::string text() const;
};

// Unless it is suppressed, writes a finding to the folder for them, or to standard error if there is none.
void publish(const Finding& finding);

// An empty file of this name in that folder tells a clean run from one that checked nothing.
constexpr const char* kLaunchMark = "launched";
void mark_launch();

}  // namespace softwarp::check
