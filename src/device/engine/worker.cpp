// One thread's share of a launch: it claims clusters in order, and keeps several going while they wait for each other.
// Most clusters are single blocks.
#include <algorithm>
#include <numeric>
#include <thread>

#include "device/engine/fault_report.hpp"
#include "device/engine/running_grid.hpp"
#include "exec/faults.hpp"
#include "support/host/processor.hpp"
#include "support/settings.hpp"
#include "support/shuffle.hpp"

namespace softwarp::device {
namespace {

using Clock = std::chrono::steady_clock;
using Outcome = exec::Scheduler::Outcome;

// Clusters that one worker keeps going at once, when they all seem to wait for blocks that have not started.
constexpr size_t kMaxResident = 1024;
constexpr unsigned kRoundsBeforeAdmitting = 512;
// A seed reorders clusters within runs of this many, so that any which wait for earlier ones can still be resident.
constexpr uint64_t kShuffleWindow = 256;
// Workers take clusters for about this long at a time.
constexpr std::chrono::microseconds kBatchTime(50);
// About a millisecond of the interpreter's.
constexpr uint32_t kJumpsPerHeartbeat = 1 << 14;

class Worker final : exec::Heartbeat {
 public:
  Worker(RunningGrid& grid, Crew& crew) : grid_(grid), crew_(crew), prototype_(grid.prototype) {
    prototype_.processor = grid.next_processor++ % grid.launch.processor_count;
    prototype_.heartbeat = this;
    countdown = kJumpsPerHeartbeat;
  }

  void run() noexcept {
    const host::FloatEnvironment environment;
    try {
      exec::run_guarded([](void* self) { static_cast<Worker*>(self)->run_clusters(); }, this,
                        /*checks_handler=*/crew_.is_first());
    } catch (const Error& error) {
      const std::string place = describe_fault_place(grid_.unit, error.failure(), running_, is_between_turns_);
      grid_.fail_with(error.failure(), error.what() + place);
      if (grid_.audience)
        grid_.audience->launch_failed(first_error(), running_ ? running_->cluster().running : nullptr);
    } catch (const std::bad_alloc&) {
      grid_.fail_with(Failure::OutOfMemory, "out of memory while running a kernel");
    }
  }

 private:
  Error first_error() const {
    const std::lock_guard lock(grid_.mutex);
    return *grid_.error;
  }

  uint64_t clusters_left() const {
    return grid_.size - std::min(grid_.size, grid_.next_cluster.load(std::memory_order_relaxed));
  }

  // So that compiling starts while a long block is still being interpreted.
  void beat() override {
    countdown = kJumpsPerHeartbeat;
    account(*running_->code(), Clock::now());
  }

  void account(const exec::Code& code, Clock::time_point now) {
    grid_.choice.account(code, now - std::exchange(accounted_until_, now), batch_size_, clusters_left());
  }

  exec::Dim3 first_block_of(uint64_t number) const {
    if (settings_.shuffle) {
      const uint64_t first = number - number % kShuffleWindow;
      std::vector<uint64_t> order(std::min(kShuffleWindow, grid_.size - first));
      std::iota(order.begin(), order.end(), first);
      uint64_t state = *settings_.shuffle + first;
      shuffle(std::span(order), state);
      number = order[number - first];
    }
    const exec::Dim3 each = grid_.launch.cluster;
    if (number < columns_) return {uint32_t(number) * each.x, 0, 0};
    return {uint32_t(number % columns_) * each.x, uint32_t(number / columns_ % rows_) * each.y,
            uint32_t(number / columns_ / rows_) * each.z};
  }

  std::optional<exec::Dim3> cancel_cluster() {
    const uint64_t number = next_ < end_ ? next_++ : grid_.next_cluster.fetch_add(1, std::memory_order_relaxed);
    return number < grid_.size ? std::optional(first_block_of(number)) : std::nullopt;
  }

  exec::ResidentCluster::Handle acquire() {
    exec::ResidentCluster::Handle resident = exec::ResidentCluster::acquire(grid_.launch.cluster.volume());
    resident->cluster().cancel_another = [this] { return cancel_cluster(); };
    return resident;
  }

  // Short clusters are taken many at a time, unless they may wait for each other.
  bool claim_clusters() {
    const Clock::time_point now = Clock::now();
    const uint64_t left = clusters_left();
    if (code_) {
      account(*code_, now);
      const bool may_grow = now - batch_start_ < kBatchTime && !has_polled_;
      batch_size_ = std::max<uint64_t>(std::min(may_grow ? 2 * batch_size_ : batch_size_, left / 2 / grid_.workers), 1);
      if (has_polled_) batch_size_ = 1;
    }
    batch_start_ = accounted_until_ = now;
    next_ = grid_.next_cluster.fetch_add(batch_size_, std::memory_order_relaxed);
    end_ = std::min(next_ + batch_size_, grid_.size);
    if (end_ < grid_.size) crew_.recruit();
    code_ = next_ < end_ ? &grid_.choice.current() : nullptr;
    return code_;
  }

  bool start_cluster() {
    for (;; ++next_) {
      is_exhausted_ = is_exhausted_ || (next_ >= end_ && !claim_clusters());
      if (is_exhausted_) return false;
      if (!prototype_.probes || grid_.stop || !prototype_.probes->run_instead(first_block_of(next_))) break;
    }
    exec::ResidentCluster::Handle& resident = residents_.emplace_back(spare_ ? std::move(spare_) : acquire());
    if (resident->code() != code_) resident->configure(prototype_, *code_);
    resident->start(first_block_of(next_),
                    settings_.shuffle ? std::optional(*settings_.shuffle ^ next_ << 20) : std::nullopt);
    latest_ = resident.get();
    latest_number_ = next_++;
    return true;
  }

  // Whether the next block to start is the one after this cluster's, and needs nothing but its index.
  bool is_followed(const exec::ResidentCluster& resident) const {
    return goes_in_order_ && next_ < end_ && latest_number_ + 1 == next_ && &resident == latest_ &&
           resident.code() == code_ && !has_polled_ && !grid_.stop.load(std::memory_order_relaxed);
  }

  void note_unusual_wait(const exec::ResidentCluster& resident) {
    if (!settings_.verbose) return;
    if (const exec::WaitPoint* point = resident.scheduler(*resident.cluster().running).unusual_wait())
      grid_.choice.note_unusual_wait(*point);
  }

  Outcome run_cluster(exec::ResidentCluster& resident) {
    running_ = &resident;
    const bool flushes = resident.code()->flushes;
    if (is_flushing_ != flushes) host::set_control_word(host::control_word(flushes));
    is_flushing_ = flushes;
    Outcome outcome = resident.run();
    note_unusual_wait(resident);
    while (outcome == Outcome::Finished && is_followed(resident)) {
      outcome = resident.run_following_blocks(end_ - next_, next_);
      latest_number_ = next_ - 1;
      note_unusual_wait(resident);
    }
    if (outcome == Outcome::Blocked) fail(Failure::Deadlock, "deadlock");
    if (outcome == Outcome::Finished) running_ = nullptr;
    return outcome;
  }

  // Gives each resident cluster a turn. Says whether any may be waiting for another.
  bool run_residents() {
    bool any_polls = false;
    for (size_t i = 0; i < residents_.size();) {
      const Outcome outcome = run_cluster(*residents_[i]);
      any_polls |= outcome == Outcome::Polling;
      if (outcome != Outcome::Finished) {
        ++i;
        continue;
      }
      spare_ = std::move(residents_[i]);
      residents_.erase(residents_.begin() + ptrdiff_t(i));
      idle_rounds_ = 0;
    }
    return any_polls;
  }

  void run_clusters() {
    if (grid_.audience) grid_.audience->attend(prototype_);
    goes_in_order_ = grid_.launch.cluster.volume() == 1 && !settings_.shuffle && !prototype_.probes;
    const unsigned patience = grid_.launch.grid_workspace ? 0 : kRoundsBeforeAdmitting;
    while (!residents_.empty() || start_cluster()) {
      const bool any_polls = run_residents();
      if (grid_.stop.load(std::memory_order_relaxed)) {
        if (residents_.empty()) return;
        running_ = residents_.front().get();
        is_between_turns_ = true;
        throw exec::fault(Failure::Timeout);
      }
      has_polled_ |= any_polls;
      if (!any_polls || ++idle_rounds_ < patience / residents_.size()) continue;
      idle_rounds_ = 0;
      if (residents_.size() == kMaxResident || !start_cluster()) std::this_thread::yield();
    }
  }

  RunningGrid& grid_;
  Crew& crew_;
  const Settings& settings_ = settings();
  const uint32_t columns_ = grid_.launch.grid.x / grid_.launch.cluster.x;  // of clusters in the grid
  const uint32_t rows_ = grid_.launch.grid.y / grid_.launch.cluster.y;
  exec::Block prototype_;
  std::vector<exec::ResidentCluster::Handle> residents_;
  exec::ResidentCluster::Handle spare_;
  exec::ResidentCluster* running_ = nullptr;
  const exec::ResidentCluster* latest_ = nullptr;  // to have started
  uint64_t latest_number_ = 0;
  const exec::Code* code_ = nullptr;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
  uint64_t batch_size_ = 1;
  Clock::time_point batch_start_;
  Clock::time_point accounted_until_;
  unsigned idle_rounds_ = 0;  // of polling, since a cluster last started or ended
  bool goes_in_order_ = false;
  bool is_exhausted_ = false;
  bool has_polled_ = false;
  bool is_flushing_ = false;
  bool is_between_turns_ = false;
};

}  // namespace

void work_on(RunningGrid& grid, Crew& crew) noexcept { Worker(grid, crew).run(); }

}  // namespace softwarp::device
