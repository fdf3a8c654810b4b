#include "device/engine/grid.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <thread>

#include "device/engine/thread_pool.hpp"
#include "exec/faults.hpp"
#include "exec/resident_block.hpp"
#include "ir/float_environment.hpp"
#include "support/demangle.hpp"
#include "support/settings.hpp"
#include "support/shuffle.hpp"

namespace softwarp::device {
namespace {

using Clock = std::chrono::steady_clock;
using Outcome = exec::Scheduler::Outcome;

// Blocks that one worker keeps going at once, when they all seem to wait for blocks that have not started.
constexpr size_t kMaxResident = 1024;
constexpr unsigned kRoundsBeforeAdmitting = 512;
// A seed reorders blocks within runs of this many, so that any which wait for earlier ones can still be resident.
constexpr uint64_t kShuffleWindow = 256;
// Workers take blocks for about this long at a time.
constexpr std::chrono::microseconds kBatchTime(50);

// Our calls keep more on the stack than a GPU's do.
uint32_t local_bytes(const ir::Unit& unit, const exec::Launch& launch) {
  const uint32_t stack = std::min(16 * launch.stack_bytes, 4 * launch.stack_bytes + (64 << 10));
  return unit.functions[0].frame_bytes + (unit.uses_stack ? stack : 0);
}

// What the workers of one launch share.
struct Grid {
  const ir::Unit& unit;
  const exec::Launch& launch;
  CodeChoice& choice;
  exec::Block prototype;
  uint64_t size = launch.grid.volume();
  unsigned workers =
      settings().shuffle || prototype.observer ? 1 : unsigned(std::min<uint64_t>(settings().threads, size));

  alignas(64) std::atomic<bool> stop = false;
  alignas(64) std::atomic<uint64_t> next_block = 0;
  std::atomic<uint32_t> next_processor = 0;
  std::mutex mutex;
  std::optional<Error> error;

  void fail_with(Failure failure, const std::string& message) {
    const std::lock_guard lock(mutex);
    if (!error) {
      error.emplace(failure, message);
    } else if (error->failure() == Failure::Timeout && failure == Failure::Timeout) {
      error = Error(failure, error->what() + ("\n" + message));
    }
    stop = true;
  }
};

// A fault ends all the work of its context, as on a GPU: another grid may be waiting for the one that failed.
class Enrolment {
 public:
  explicit Enrolment(Grid& grid) : grid_(grid) {
    const std::lock_guard lock(running().mutex);
    running().grids.push_back(&grid);
  }
  ~Enrolment() {
    const std::lock_guard lock(running().mutex);
    std::erase(running().grids, &grid_);
    for (Grid* other : running().grids) {
      if (!grid_.error || other->launch.services != grid_.launch.services || other->stop) continue;
      other->fail_with(grid_.error->failure(), grid_.error->what());
    }
  }

 private:
  struct Running {
    std::mutex mutex;
    std::vector<Grid*> grids;
  };
  static Running& running() {
    static Running& all = *new Running;
    return all;
  }

  Grid& grid_;
};

// Stops a grid that runs past the timeout.
class Watchdog {
 public:
  explicit Watchdog(Grid& grid)
      : thread_([this, &grid] {
          std::unique_lock lock(mutex_);
          const double seconds = settings().timeout_seconds;
          if (changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return has_ended_; })) return;
          grid.fail_with(Failure::Timeout, fmt::format("kernel {} ran past the timeout of {} s",
                                                       demangle(grid.unit.functions[0].name), seconds));
        }) {}
  ~Watchdog() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_ended_ = false;
  std::jthread thread_;
};

class Worker {
 public:
  explicit Worker(Grid& grid) : grid_(grid), prototype_(grid.prototype) {
    prototype_.processor = grid.next_processor++ % grid.launch.processor_count;
  }

  void run() noexcept {
    const ir::FloatEnvironment environment;
    try {
      exec::run_guarded([](void* self) { static_cast<Worker*>(self)->run_blocks(); }, this);
    } catch (const Error& error) {
      grid_.fail_with(error.failure(), error.what() + describe_place(error.failure()));
    } catch (const std::bad_alloc&) {
      grid_.fail_with(Failure::OutOfMemory, "out of memory while running a kernel");
    }
  }

 private:
  std::string describe_place(Failure failure) const {
    std::string text = fmt::format(" in kernel {}", demangle(grid_.unit.functions[0].name));
    if (!running_) return text;
    const exec::Block& block = running_->block();
    text += fmt::format(", block ({},{},{})", block.index.x, block.index.y, block.index.z);
    if (failure != Failure::Deadlock && !is_between_turns_) {
      text += fmt::format(", warp {}", block.running->index);
      const bool is_exact = running_->code()->places_accesses || failure != Failure::IllegalAddress;
      if (block.site) text += fmt::format(", {} {}", is_exact ? "at" : "near", grid_.unit.describe(block.site));
    }
    if ((failure == Failure::Deadlock || failure == Failure::Timeout) && !running_->code()->runs_whole_blocks) {
      text += running_->scheduler().describe_waits([&](uint32_t site) { return grid_.unit.describe(site); });
    }
    return text;
  }

  exec::Dim3 index_of(uint64_t number) const {
    if (settings_.shuffle) {
      const uint64_t first = number - number % kShuffleWindow;
      std::vector<uint64_t> order(std::min(kShuffleWindow, grid_.size - first));
      std::iota(order.begin(), order.end(), first);
      uint64_t state = *settings_.shuffle + first;
      shuffle(std::span(order), state);
      number = order[number - first];
    }
    const exec::Dim3 size = grid_.launch.grid;
    if (number < size.x) return {uint32_t(number), 0, 0};
    return {uint32_t(number % size.x), uint32_t(number / size.x % size.y), uint32_t(number / size.x / size.y)};
  }

  // Short blocks are taken many at a time, unless they may wait for each other.
  bool claim_blocks() {
    const Clock::time_point now = Clock::now();
    const uint64_t left = grid_.size - std::min(grid_.size, grid_.next_block.load(std::memory_order_relaxed));
    if (code_) {
      grid_.choice.account(*code_, now - batch_start_, batch_size_, left);
      const bool may_grow = now - batch_start_ < kBatchTime && !has_polled_;
      batch_size_ = std::max<uint64_t>(std::min(may_grow ? 2 * batch_size_ : batch_size_, left / 2 / grid_.workers), 1);
      if (has_polled_) batch_size_ = 1;
    }
    batch_start_ = now;
    next_ = grid_.next_block.fetch_add(batch_size_, std::memory_order_relaxed);
    end_ = std::min(next_ + batch_size_, grid_.size);
    code_ = next_ < end_ ? &grid_.choice.current() : nullptr;
    return code_;
  }

  bool start_block() {
    if (is_exhausted_ || (is_exhausted_ = next_ >= end_ && !claim_blocks())) return false;
    exec::ResidentBlock::Handle& resident =
        residents_.emplace_back(spare_ ? std::move(spare_) : exec::ResidentBlock::acquire());
    if (resident->code() != code_) resident->configure(prototype_, *code_);
    resident->start(index_of(next_),
                    settings_.shuffle ? std::optional(*settings_.shuffle ^ next_ << 20) : std::nullopt);
    ++next_;
    return true;
  }

  Outcome run_block(exec::ResidentBlock& resident) {
    running_ = &resident;
    const bool flushes = resident.code()->flushes;
    if (std::exchange(is_flushing_, flushes) != flushes) _mm_setcsr(ir::control_word(flushes));
    const Outcome outcome = resident.run();
    if (outcome == Outcome::Deadlocked) fail(Failure::Deadlock, "deadlock");
    if (outcome == Outcome::Finished) running_ = nullptr;
    return outcome;
  }

  void run_blocks() {
    unsigned patience = grid_.launch.grid_workspace ? 0 : kRoundsBeforeAdmitting;
    for (unsigned idle_rounds = 0; !residents_.empty() || start_block(); ++idle_rounds) {
      for (size_t i = 0; i < residents_.size(); ++i) {
        if (run_block(*residents_[i]) == Outcome::Polling) {
          has_polled_ = true;
          continue;
        }
        spare_ = std::move(residents_[i]);
        residents_.erase(residents_.begin() + ptrdiff_t(i--));
        idle_rounds = 0;
      }
      if (grid_.stop.load(std::memory_order_relaxed)) {
        if (residents_.empty()) return;
        running_ = residents_.front().get();
        is_between_turns_ = true;
        throw exec::fault(Failure::Timeout);
      }
      if (residents_.empty() || idle_rounds < patience / residents_.size()) continue;
      idle_rounds = 0;
      if (residents_.size() == kMaxResident || !start_block()) std::this_thread::yield();
    }
  }

  Grid& grid_;
  const Settings& settings_ = settings();
  exec::Block prototype_;
  std::vector<exec::ResidentBlock::Handle> residents_;
  exec::ResidentBlock::Handle spare_;
  exec::ResidentBlock* running_ = nullptr;
  const exec::Code* code_ = nullptr;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
  uint64_t batch_size_ = 1;
  Clock::time_point batch_start_;
  bool is_exhausted_ = false;
  bool has_polled_ = false;
  bool is_flushing_ = false;
  bool is_between_turns_ = false;
};

}  // namespace

void run_grid(const ir::Unit& unit, const exec::Launch& launch, CodeChoice& choice, exec::Observer* observer) {
  Grid grid{unit, launch, choice, {.observer = observer}};
  grid.prototype = {.launch = &launch,
                    .shared_bytes = unit.dynamic_shared_offset + launch.dynamic_shared_bytes,
                    .local_bytes = local_bytes(unit, launch),
                    .stop = &grid.stop,
                    .observer = observer};
  {
    const Enrolment enrolment(grid);
    std::optional<Watchdog> watchdog;
    if (settings().timeout_seconds > 0) watchdog.emplace(grid);
    run_with_helpers(grid.workers - 1, [&] { Worker(grid).run(); });
  }
  if (grid.error) throw Error(*grid.error);
}

}  // namespace softwarp::device
