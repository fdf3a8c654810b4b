#include "device/ordering.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <unordered_map>

#include "check/options.hpp"
#include "check/timeline.hpp"
#include "device/checking.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device::ordering {
namespace {

using namespace std::chrono_literals;
using check::Activity;

bool is_on() { return check::options().is_thorough(); }

struct Submitted {
  check::HostCall call;
  std::shared_ptr<Activity> activity;  // null under --fast
  uint64_t serial = 0;
};

class Lanes {
 public:
  static Lanes& get() {
    static Lanes& all = *new Lanes;
    return all;
  }

  // A new queue may have the address of an old one.
  uint64_t number_of(const Queue& queue, bool is_new = false) {
    const std::lock_guard lock(mutex_);
    uint64_t& number = lanes_[&queue].number;
    if (is_new) number = ++last_number_;
    return number;
  }
  void put(const Queue& queue, Submitted submitted) {
    const std::lock_guard lock(mutex_);
    submitted.serial = ++count_;
    unfinished_.insert(count_);
    lanes_[&queue].waiting[queue.pushed() + 1] = std::move(submitted);
  }
  Submitted take(const Queue& queue) {
    const std::lock_guard lock(mutex_);
    return std::move(lanes_[&queue].waiting.extract(queue.finished() + 1).mapped());
  }
  void finish(uint64_t serial) {
    const std::lock_guard lock(mutex_);
    unfinished_.erase(serial);
  }
  uint64_t count() const { return count_; }
  bool have_ended(uint64_t count) {
    const std::lock_guard lock(mutex_);
    return unfinished_.empty() || *unfinished_.begin() > count;
  }

 private:
  struct Lane {
    uint64_t number = 0;
    std::unordered_map<uint64_t, Submitted> waiting;
  };

  std::mutex mutex_;
  std::unordered_map<const Queue*, Lane> lanes_;
  uint64_t last_number_ = 0;
  std::atomic<uint64_t> count_ = 0;
  std::set<uint64_t> unfinished_;
};

check::Moment moment_of(const Queue& queue, uint64_t count) { return {Lanes::get().number_of(queue), uint32_t(count)}; }

class AllocationTask final : public Task {
 public:
  explicit AllocationTask(const check::Touch& touch) : touch_(touch) {}
  void run(const ContextServices&) const override { Activity::current()->add({}, {touch_}); }

 private:
  check::Touch touch_;
};

thread_local ApiCall* current_call = nullptr;
std::atomic<bool> keeps_pace = false;

// The host goes on if the work may be waiting for it.
void keep_pace_with(const Point& point) {
  constexpr auto kLongest = 5s;
  constexpr auto kLongestWithWaiter = 20ms;
  const auto start = std::chrono::steady_clock::now();
  for (auto waited = 0ns; !point.is_reached(); waited = std::chrono::steady_clock::now() - start) {
    if (waited > kLongest || check::longest_wait() > kLongestWithWaiter) return;
    if (waited < 100us) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 8, 1ms));
    }
  }
}

}  // namespace

bool is_known(const Point& point) {
  if (!point.is_reached()) return false;
  return !is_on() || !point.queue || check::is_known_to_host(moment_of(*point.queue, point.count));
}

bool have_happened(const std::vector<Point>& points) {
  if (!std::ranges::all_of(points, &Point::is_reached)) return false;
  for (const Point& point : points) point.wait();
  return true;
}

ApiCall::ApiCall(std::string_view entry_point) {
  if (!check::options().is_on || current_call) return;
  const bool launches = entry_point.find("Launch") != std::string_view::npos;
  scope_.emplace(launches ? check::HostStack::capture(/*may_wait_for_python=*/true) : nullptr);
  current_call = this;
}

ApiCall::~ApiCall() {
  if (!scope_) return;
  current_call = nullptr;
  if (keeps_pace) keep_pace_with(last_pushed_);
}

void note_push(Queue& queue) {
  if (!check::options().is_on) return;
  const check::Moment moment{Lanes::get().number_of(queue, queue.pushed() == 0), uint32_t(queue.pushed() + 1)};
  Lanes::get().put(queue, {check::CallScope::current(), is_on() ? std::make_shared<Activity>(moment) : nullptr});
  if (current_call) current_call->last_pushed_ = {queue.shared_from_this(), moment.time};
}

void note_wait(const Queue& queue, uint64_t count) {
  if (is_on() && count) check::note_wait(moment_of(queue, count));
}

void note_new_stream() { check::note_new_stream(); }
void keep_pace() { keeps_pace = true; }
uint64_t task_count() { return Lanes::get().count(); }
bool have_ended(uint64_t count) { return Lanes::get().have_ended(count); }

struct Turn::State {
  check::CallScope scope;
  uint64_t serial;
  std::optional<Activity::Running> running;
};

Turn::Turn(const Queue* queue) {
  if (!check::options().is_on) return;
  Submitted submitted = queue ? Lanes::get().take(*queue) : Submitted{check::CallScope::current()};
  if (!queue && is_on()) submitted.activity = std::make_shared<Activity>(check::Moment{});
  state_.reset(new State{check::CallScope(submitted.call), submitted.serial});
  if (submitted.activity) state_->running.emplace(submitted.activity, checking::device_memory());
}

Turn::~Turn() {
  if (state_) Lanes::get().finish(state_->serial);
}

void may_wait() {
  if (Activity::current()) Activity::current()->may_wait();
}

void may_signal() {
  if (Activity::current()) Activity::current()->may_signal_host();
}

void allocate_in(Stream& stream, uint64_t address, uint64_t bytes) {
  if (!is_on()) return;
  stream.prepare();
  stream.push(std::make_shared<AllocationTask>(check::Touch{address, address + bytes, check::Use::Allocate}));
}

void note_free(uint64_t address, uint64_t bytes) {
  if (Activity::current()) Activity::current()->add({}, {{address, address + bytes, check::Use::Free}});
}

}  // namespace softwarp::device::ordering
