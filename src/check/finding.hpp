#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "check/host_stack.hpp"
#include "check/region.hpp"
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
  UncheckedError,
  NotFinite,
};

// As reports and suppressions spell them, in the order of Kind.
constexpr std::string_view kKindNames[] = {
    "out-of-bounds", "use-after-free",    "misaligned",   "host-pointer",    "bad-copy", "invalid-free", "race",
    "uninitialized", "divergent-barrier", "wrong-mask",   "deadlock",        "fault",    "gpu-error",    "leak",
    "mbarrier",      "proxy-fence",       "exited-block", "unchecked-error", "nan"};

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
  std::vector<Frame> stack;  // from the instruction's own line out to the kernel's
  size_t shown = 0;          // the frame that has the file and line above: those before it are a library's
  std::string kernel;        // its symbol, in a race between streams, where the thread is any that ran the instruction

  std::span<const Frame> callers() const { return std::span(stack).subspan(std::min(shown + 1, stack.size())); }
  // "file.cu:12", or the PTX line.
  std::string place() const;
};

// Something that the host did.
struct HostEvent {
  std::string what;
  std::vector<Frame> stack;
  bool is_party = false;  // it is at fault, and not just the origin of a launch or a buffer
};

struct Finding {
  std::string_view kind;
  std::string message;
  std::string symbol;         // the kernel's, if one was running
  std::vector<Event> events;  // the first is where it is reported
  std::vector<HostEvent> host;
  std::string note;
  uint64_t count = 1;

  Finding(Kind kind, std::string message, std::vector<Event> events = {}, std::string note = {})
      : kind(kKindNames[size_t(kind)]), message(std::move(message)), events(std::move(events)), note(std::move(note)) {}

  bool is(Kind other) const { return kind == kKindNames[size_t(other)]; }
  void add_call(std::string what, const HostCall& call, bool is_party);
  // Where it was allocated and freed.
  void add_history(const std::optional<Region>& region);
  // Equal for repeats.
  std::string identity() const;
  std::string text() const;
};

// Unless it is suppressed, writes a finding to the folder for them, or to standard error if there is none.
// One that has no kernel and blames no call is laid to the current call. Returns false if it is suppressed.
bool publish(Finding finding);
// Whether some could not be written to that folder.
bool has_unrecorded_findings();

// An empty file of this name in that folder tells a clean run from one that checked nothing.
constexpr const char* kLaunchMark = "launched";
void mark_launch();

}  // namespace softwarp::check
