#include "check/host_stack.hpp"

#include <backtrace.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "check/python_frames.hpp"
#include "support/names.hpp"
#include "support/text_file.hpp"

namespace softwarp::check {
namespace {

constexpr int kMaxAddresses = 40;
constexpr size_t kMaxFrames = 8;

thread_local CallScope* current_scope = nullptr;

// libbacktrace knows only the libraries that were loaded when a state was first used.
backtrace_state* symbols() {
  static std::mutex mutex;
  static backtrace_state* state = nullptr;
  static unsigned long long known_loads = 0;
  unsigned long long loads = 0;
  const auto count_loads = [](dl_phdr_info* info, size_t, void* count) {
    *static_cast<unsigned long long*>(count) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(count_loads, &loads);
  const std::lock_guard lock(mutex);
  if (loads != known_loads) state = backtrace_create_state(nullptr, true, [](void*, const char*, int) {}, nullptr);
  known_loads = loads;
  return state;
}

std::string_view module_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

// Softwarp's libraries share a folder.
bool is_ours_or_the_systems(const void* address) {
  static const std::string_view own = module_of(reinterpret_cast<const void*>(&symbols));
  const std::string_view path = module_of(address);
  const size_t name = path.rfind('/') + 1;
  if (path.substr(0, name) == own.substr(0, own.rfind('/') + 1)) return true;
  return path.substr(name).starts_with("libc.so") || path.substr(name).starts_with("libstdc++");
}

// Adds the function that holds an address, after those inlined into it.
void look_up(backtrace_state* state, uintptr_t address, std::vector<Frame>& frames) {
  const auto ignore = [](void*, const char*, int) {};
  const auto add_line = [](void* list, uintptr_t, const char* file, int line, const char* function) {
    if (file) static_cast<std::vector<Frame>*>(list)->push_back({function ? function : "", file, uint32_t(line)});
    return 0;
  };
  const auto add_symbol = [](void* list, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
    if (symbol) static_cast<std::vector<Frame>*>(list)->push_back({symbol});
  };
  const size_t before = frames.size();
  backtrace_pcinfo(state, address, add_line, ignore, &frames);
  if (frames.size() == before) backtrace_syminfo(state, address, add_symbol, ignore, &frames);
}

// A launch goes through a function of the kernel's own name, and then through stubs that have its symbol in theirs.
void drop_stubs(std::vector<Frame>& frames) {
  std::string stubs;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].function.find("__device_stub_") != std::string::npos) {
      stubs += frames[i].function;
    } else if (!stubs.empty()) {
      const std::string base = base_name(frames[i].function);
      const std::string name = base.substr(base.rfind(':') + 1);
      const bool is_kernel = stubs.find("__device_stub__Z") != std::string::npos &&
                             stubs.find(fmt::format("{}{}", name.size(), name)) != std::string::npos;
      frames.erase(frames.begin(), frames.begin() + ptrdiff_t(i + is_kernel));
      return;
    }
  }
}

// Keeps the frames that pass a test, unless none does.
void prefer(std::vector<Frame>& frames, bool (*is_wanted)(const Frame&)) {
  if (std::ranges::any_of(frames, is_wanted)) std::erase_if(frames, std::not_fn(is_wanted));
}

}  // namespace

std::string Frame::place() const { return file.empty() ? function : fmt::format("{}:{}", file, line); }

HostCall HostStack::capture(bool may_wait_for_python) {
  const auto stack = std::make_shared<HostStack>();
  void* addresses[kMaxAddresses];
  stack->addresses_.assign(addresses, addresses + backtrace(addresses, kMaxAddresses));
  stack->python_ = python_frames(may_wait_for_python, kMaxFrames);
  return stack;
}

std::vector<Frame> HostStack::frames() const {
  std::vector<Frame> frames;
  // Reading the symbols of a whole framework takes seconds, to name frames that are not the user's.
  if (!python_.empty()) return python_;
  for (void* address : addresses_) {
    // A return address may stand in the line after the call.
    if (!is_ours_or_the_systems(address)) look_up(symbols(), reinterpret_cast<uintptr_t>(address) - 1, frames);
  }
  drop_stubs(frames);
  std::erase_if(frames, [](const Frame& frame) { return frame.function == "_start"; });
  prefer(frames, [](const Frame& frame) { return !frame.file.empty(); });
  prefer(frames, [](const Frame& frame) { return !is_library_file(frame.file); });
  frames.resize(std::min(frames.size(), kMaxFrames));
  for (Frame& frame : frames) frame.function = short_name(frame.function);
  return frames;
}

CallScope::CallScope(HostCall call) : call_(std::move(call)), outer_(std::exchange(current_scope, this)) {}

CallScope::~CallScope() { current_scope = outer_; }

HostCall CallScope::current() {
  if (!current_scope) return HostStack::capture(false);
  if (!current_scope->call_) current_scope->call_ = HostStack::capture(false);
  return current_scope->call_;
}

}  // namespace softwarp::check
