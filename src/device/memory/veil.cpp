#include "device/memory/veil.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <map>
#include <mutex>

#include "check/region.hpp"
#include "check/subject.hpp"
#include "device/checking.hpp"
#include "device/leniency.hpp"
#include "exec/faults.hpp"

namespace softwarp::device {
namespace {

using Clock = std::chrono::steady_clock;
using Time = std::chrono::nanoseconds;

// The time that may be spent at once, and the share of passing time that makes up for it.
constexpr Time kMostCredit = std::chrono::milliseconds(20);
constexpr int kShareOfTime = 32;

Time thread_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

struct Veil {
  struct Pages {
    uint64_t bytes;
    int protection;
  };

  std::mutex mutex;
  std::map<uint64_t, Pages> ranges;
  unsigned accesses = 0;
  bool is_drawn = true;
  Time credit = kMostCredit;
  Clock::time_point credited_at = Clock::now();

  void set_drawn(bool drawn) {
    if (is_drawn == drawn) return;
    is_drawn = drawn;
    const Time start = thread_time();
    for (const auto& [address, pages] : ranges)
      mprotect(pointer_to(address), pages.bytes, drawn ? PROT_NONE : pages.protection);
    credit -= thread_time() - start;
  }

  void draw_if_credit_exceeds(Time reserve) {
    if (is_drawn || accesses > 0) return;
    const Clock::time_point now = Clock::now();
    credit = std::min(credit + (now - credited_at) / kShareOfTime, kMostCredit);
    credited_at = now;
    if (credit > reserve) set_drawn(true);
  }

  bool hides(uint64_t address, bool is_write) const {
    auto range = ranges.upper_bound(address);
    if (range == ranges.begin()) return false;
    --range;
    return address - range->first < range->second.bytes &&
           (range->second.protection & (is_write ? PROT_WRITE : PROT_READ));
  }
};

Veil& veil() {
  static auto& instance = *new Veil;
  return instance;
}

// Under `check` the access is tried again and succeeds. Under --strict the process crashes, as it would with a GPU.
bool on_host_fault(uint64_t address, bool is_write) {
  if (checking::report_host_touch(address)) return true;
  if (const std::lock_guard lock(veil().mutex); !veil().hides(address, is_write)) return false;
  const std::string place = check::describe_place(checking::device_memory().nearest(address), address, 1);
  try {
    tolerate(CUDA_ERROR_ILLEGAL_ADDRESS, "host code {} device memory, where only copies and kernels can reach",
             is_write ? "writes" : "reads");
  } catch (const Refusal& refusal) {
    report(fmt::format("{}. {}", refusal.what(), place));
    return false;
  }
  const std::lock_guard lock(veil().mutex);
  veil().set_drawn(false);
  return true;
}

}  // namespace

void DeviceAccess::begin() {
  if (!is_vigilant()) return;
  const std::lock_guard lock(veil().mutex);
  ++veil().accesses;
  veil().set_drawn(false);
}

// Half of the credit is kept for draw_veil().
void DeviceAccess::end() {
  if (!is_vigilant()) return;
  const std::lock_guard lock(veil().mutex);
  --veil().accesses;
  veil().draw_if_credit_exceeds(kMostCredit / 2);
}

void draw_veil() {
  if (!is_vigilant()) return;
  const std::lock_guard lock(veil().mutex);
  veil().draw_if_credit_exceeds(Time::zero());
}

void watch_host() { exec::watch_host_faults(on_host_fault); }

bool put_behind_veil(uint64_t address, uint64_t bytes, int protection) {
  if (!is_vigilant()) return mprotect(pointer_to(address), bytes, protection) == 0;
  watch_host();
  const std::lock_guard lock(veil().mutex);
  veil().ranges[address] = {bytes, protection};
  return mprotect(pointer_to(address), bytes, veil().is_drawn ? PROT_NONE : protection) == 0;
}

void take_from_veil(uint64_t address) {
  if (!is_vigilant()) return;
  const std::lock_guard lock(veil().mutex);
  veil().ranges.erase(address);
}

}  // namespace softwarp::device
