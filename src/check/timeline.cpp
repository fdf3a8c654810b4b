#include "check/timeline.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "check/host_guards.hpp"
#include "exec/faults.hpp"

namespace softwarp::check {
namespace {

using Time = std::chrono::steady_clock;

constexpr size_t kMaxHistory = 1 << 14;
constexpr size_t kMaxReports = 8;  // for one activity

thread_local Activity* current_activity = nullptr;
std::atomic<bool> has_made_stream = false;

bool knows(const Clock& clock, Moment moment) { return clock.time_of(moment.lane) >= moment.time; }

// The latest use of each byte. Whatever is unordered with an older use in the lane, and comes later, is with this too.
class Uses {
 public:
  struct Entry {
    uint64_t end;
    Party party;
    size_t contents;  // a hash of what a write left in its whole range, or 0
  };

  void erase(uint64_t start, uint64_t end) {
    for (auto at = first_after(start); at != entries_.end() && at->first < end;) {
      if (at->second.end > end) entries_.emplace(end, at->second);
      at->second.end = start;
      at = at->first < start ? std::next(at) : entries_.erase(at);
    }
  }
  void put(const Party& party, size_t contents) {
    erase(party.touch.start, party.touch.end);
    entries_.emplace(party.touch.start, Entry{party.touch.end, party, contents});
  }
  template <typename Visit>
  void for_each_in(const Touch& touch, Visit visit) {
    for (auto at = first_after(touch.start); at != entries_.end() && at->first < touch.end; ++at) {
      visit(std::max(at->first, touch.start), at->second);
    }
  }

 private:
  std::map<uint64_t, Entry>::iterator first_after(uint64_t address) {
    const auto next = entries_.upper_bound(address);
    return next != entries_.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
  }

  std::map<uint64_t, Entry> entries_;
};

struct Lane {
  Clock clock;                // of the task that started last
  uint32_t ended = 0;         // the time of the last that has
  std::deque<Clock> history;  // of the tasks up to that one
  std::array<Uses, 3> uses;   // reads, writes and atomics
};

size_t table_of(Use use) { return size_t(use > Use::Atomic ? Use::Write : use); }

// 0 if another stream unmaps the memory meanwhile.
size_t hash_of(const Touch& touch) try {
  struct Job {
    std::string_view bytes;
    size_t hash;
  } job{{reinterpret_cast<const char*>(touch.start), touch.end - touch.start}, 0};
  const auto run = [](void* given) {
    static_cast<Job*>(given)->hash = std::hash<std::string_view>()(static_cast<Job*>(given)->bytes);
  };
  exec::run_guarded(run, &job);
  return job.hash;
} catch (const Error&) {
  return 0;
}

struct Conflict {
  Party later;
  Party earlier;
  uint64_t address;
};

// A use of memory, with what is known of that memory.
struct Located {
  Party party;
  size_t contents;
  std::optional<Region> host_visible;
};

Finding describe(const Conflict& conflict, const DeviceMemory& memory) {
  const auto involves = [&](Use use) { return conflict.later.touch.use == use || conflict.earlier.touch.use == use; };
  Finding finding(Kind::Race, "data race between streams");
  if (involves(Use::Allocate))
    finding = {Kind::Race, "use of stream-ordered memory that may come before its allocation"};
  if (involves(Use::Free)) finding = {Kind::UseAfterFree, "use of stream-ordered memory that may come after its free"};
  conflict.later.describe_in(finding, false);
  conflict.earlier.describe_in(finding, true);
  const std::optional<Region> region = memory.nearest(conflict.address);
  finding.note =
      describe_place(region, conflict.address, 1) + " No event or wait puts one of the two before the other.";
  if (region && !involves(Use::Allocate)) finding.add_call("Allocated", region->allocation, false);
  return finding;
}

}  // namespace

class Timeline {
 public:
  static Timeline& get() {
    static Timeline& timeline = *new Timeline;
    return timeline;
  }

  static std::vector<Located> locate(const std::shared_ptr<Activity>& activity, const DeviceMemory& memory) {
    std::vector<Located> uses;
    std::optional<Region> region;
    for (const auto& [deed, touches] : std::exchange(activity->deeds_, {})) {
      for (const Touch& touch : touches) {
        if (!region || !region->holds(touch.start, 1)) region = memory.nearest(touch.start);
        if (!region || !region->holds(touch.start, 1) || region->is_transient) continue;
        Located& use = uses.emplace_back(Located{{activity, deed, touch}, 0});
        if (region->is_freed || touch.use > Use::Atomic) continue;
        if (region->is_host_visible) use.host_visible = region;
        if (touch.use == Use::Write && has_streams()) use.contents = hash_of(touch);
      }
    }
    return uses;
  }

  void submit(Activity& activity) {
    if (activity.moment_.lane == 0) activity.moment_.time = ++host_time_;
    activity.clock_ = host;
    ++unfinished_;
  }

  void start(Activity& activity) {
    Lane& lane = lanes[activity.moment_.lane];
    activity.clock_.join(lane.clock);
    activity.clock_.join({activity.moment_.lane, activity.moment_.time});
    lane.clock = activity.clock_;
    if (running_++ == 0) guards.lift();
  }

  std::vector<Conflict> finish(Activity* activity, std::span<const Located> uses) {
    if (activity->may_wait_) follow_everything(*activity);
    std::vector<Conflict> conflicts;
    for (const Located& use : uses) record(use, conflicts);
    Lane& lane = lanes[activity->moment_.lane];
    lane.clock.join(activity->clock_);
    lane.ended = std::max(lane.ended, activity->moment_.time);
    lane.history.push_back(lane.clock);
    if (lane.history.size() > kMaxHistory) lane.history.pop_front();
    --unfinished_;
    --running_;
    // A copy by the host has ended when its call returns.
    if (activity->moment_.lane == 0) tell_host(activity->clock_);
    if (running_ == 0) guards.apply();
    return conflicts;
  }

  // Where that is no longer known, a later one.
  Clock clock_at(Moment moment) {
    const auto found = lanes.find(moment.lane);
    if (found == lanes.end() || found->second.history.empty()) return host;
    const Lane& lane = found->second;
    const size_t age = lane.ended - std::min(lane.ended, moment.time);
    return lane.history[lane.history.size() - 1 - std::min(age, lane.history.size() - 1)];
  }

  void wait(Moment moment) {
    if (current_activity) return current_activity->clock_.join(clock_at(moment));
    if (!knows(host, moment)) tell_host(clock_at(moment));
  }

  void tell_host(const Clock& clock) {
    host.join(clock);
    guards.drop([&](const Party& party) { return knows(host, party.activity->moment()); });
    // All that is still to be submitted will follow these.
    if (unfinished_ == 0)
      std::erase_if(lanes, [&](const auto& each) { return knows(host, {each.first, each.second.ended}); });
  }

  std::mutex mutex;
  Clock host;
  std::map<uint64_t, Lane> lanes;
  std::map<const Activity*, Time::time_point> waiters;
  HostGuards guards;

 private:
  void follow_everything(Activity& activity) {
    waiters.erase(&activity);
    activity.clock_.join(host);
    for (const auto& [number, lane] : lanes) activity.clock_.join(lane.clock);
    if (activity.has_signalled_) tell_host(activity.clock_);
  }

  void record(const Located& use, std::vector<Conflict>& conflicts) {
    const Party& party = use.party;
    const size_t contents = use.contents;
    const Touch& touch = party.touch;
    const Activity& activity = *party.activity;
    const auto compare = [&](uint64_t address, const Uses::Entry& entry) {
      const Party& other = entry.party;
      if (knows(activity.clock_, other.activity->moment_) || knows(other.activity->clock_, activity.moment_)) return;
      // As within a kernel, stores of the same values are let through.
      if (contents && contents == entry.contents && touch.start == other.touch.start) return;
      const auto is_repeat = [&](const Conflict& each) {
        return each.later.touch.site == touch.site && each.earlier.touch.site == other.touch.site;
      };
      if (conflicts.size() < kMaxReports && std::ranges::none_of(conflicts, is_repeat))
        conflicts.push_back({party, other, address});
    };
    const size_t own = table_of(touch.use);
    for (auto& [number, lane] : lanes) {
      if (knows(activity.clock_, {number, lane.ended})) continue;
      for (size_t table = 0; table < lane.uses.size(); ++table) {
        if (table != own || own == table_of(Use::Write)) lane.uses[table].for_each_in(touch, compare);
      }
    }
    lanes[activity.moment_.lane].uses[own].put(party, contents);
    if (use.host_visible && !knows(host, activity.moment_)) guards.add(party, *use.host_visible);
  }

  uint32_t host_time_ = 0;
  unsigned unfinished_ = 0;
  unsigned running_ = 0;
};

Activity::Activity(Moment moment) : moment_(moment), call_(CallScope::current()) {
  const std::lock_guard lock(Timeline::get().mutex);
  Timeline::get().submit(*this);
}

Activity* Activity::current() { return current_activity; }

void Activity::add(Deed deed, std::vector<Touch> touches) {
  // A copy comes a row at a time.
  if (!deeds_.empty() && !deed.kernel && !deeds_.back().first->kernel && deeds_.back().first->name == deed.name) {
    deeds_.back().second.insert(deeds_.back().second.end(), touches.begin(), touches.end());
    return;
  }
  deeds_.emplace_back(std::make_shared<Deed>(std::move(deed)), std::move(touches));
}

void Activity::may_wait() {
  const std::lock_guard lock(Timeline::get().mutex);
  may_wait_ = true;
  Timeline::get().waiters.try_emplace(this, Time::now());
}

void Activity::may_signal_host() {
  if (has_signalled_) return;
  const std::lock_guard lock(Timeline::get().mutex);
  Timeline::get().tell_host(clock_);
  has_signalled_ = true;
}

Activity::Running::Running(std::shared_ptr<Activity> activity, const DeviceMemory& memory)
    : activity_(std::move(activity)), memory_(memory), scope_(activity_->call_) {
  const std::lock_guard lock(Timeline::get().mutex);
  Timeline::get().start(*activity_);
  current_activity = activity_.get();
}

Activity::Running::~Running() {
  current_activity = nullptr;
  try {
    // The device's memory has a lock of its own, which is taken first when it allocates.
    const std::vector<Located> uses = Timeline::locate(activity_, memory_);
    std::unique_lock lock(Timeline::get().mutex);
    const std::vector<Conflict> conflicts = Timeline::get().finish(activity_.get(), uses);
    lock.unlock();
    for (const Conflict& conflict : conflicts) publish(describe(conflict, memory_));
  } catch (const std::exception& error) {
    report(fmt::format("cannot check the order of streams: {}", error.what()));
  }
}

void Party::describe_in(Finding& finding, bool is_other_side) const {
  constexpr const char* kOwn[] = {"Read", "Write", "Atomic update", "Allocation", "Free"};
  constexpr const char* kOther[] = {"Unordered read", "Unordered write", "Unordered atomic update",
                                    "Unordered allocation", "Unordered free"};
  const std::string what = (is_other_side ? kOther : kOwn)[size_t(touch.use)];
  if (!deed->kernel)
    return finding.add_call(deed->name.empty() ? what : what + " by " + deed->name, activity->call(), true);
  Event& event =
      finding.events.emplace_back(event_at(*deed->kernel, deed->grid, deed->block, touch.thread, touch.site));
  event.what = what;
  event.kernel = deed->kernel->functions[0].name;
  if (finding.symbol.empty()) finding.symbol = event.kernel;
  finding.add_call(finding.events.size() == 1 ? "Launched" : "The other was launched", activity->call(), false);
}

void note_wait(Moment moment) {
  const std::lock_guard lock(Timeline::get().mutex);
  Timeline::get().wait(moment);
}

bool is_known_to_host(Moment moment) {
  const std::lock_guard lock(Timeline::get().mutex);
  return knows(Timeline::get().host, moment);
}

void forget_uses(uint64_t address, uint64_t bytes) {
  Timeline& timeline = Timeline::get();
  const std::lock_guard lock(timeline.mutex);
  for (auto& [number, lane] : timeline.lanes) {
    for (Uses& uses : lane.uses) uses.erase(address, address + bytes);
  }
  timeline.guards.drop([&](const Party& party) { return party.touch.start - address < bytes; });
}

std::chrono::nanoseconds longest_wait() {
  const std::lock_guard lock(Timeline::get().mutex);
  const Time::time_point now = Time::now();
  Time::time_point earliest = now;
  for (const auto& [activity, start] : Timeline::get().waiters) earliest = std::min(earliest, start);
  return now - earliest;
}

void note_new_stream() { has_made_stream = true; }
bool has_streams() { return has_made_stream; }

bool report_host_touch(uint64_t address, const DeviceMemory& memory) {
  std::unique_lock lock(Timeline::get().mutex);
  const std::optional<Party> party = Timeline::get().guards.take(address);
  lock.unlock();
  if (!party) return false;
  Finding finding(Kind::Race, "the host touches memory that a stream is using");
  finding.add_call(party->touch.use == Use::Read ? "Write by the host" : "Access by the host",
                   HostStack::capture(false), true);
  party->describe_in(finding, true);
  const std::optional<Region> region = memory.nearest(address);
  finding.note = describe_place(region, address, 1) + " The host has not waited for that stream.";
  finding.add_history(region);
  publish(std::move(finding));
  return true;
}

}  // namespace softwarp::check
