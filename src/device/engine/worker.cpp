// One thread's share of a launch: it claims blocks in order, and keeps several going while they wait for each other.
#include <algorithm>
#include <numeric>
#include <thread>

#include "device/engine/fault_report.hpp"
#include "device/engine/running_grid.hpp"
#include "exec/faults.hpp"
#include "ir/float_environment.hpp"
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
// About a millisecond of the interpreter's.
constexpr uint32_t kJumpsPerHeartbeat = 1 << 14;

class Worker final : exec::Heartbeat {
 public:
  explicit Worker(RunningGrid& grid) : grid_(grid), prototype_(grid.prototype) {
    prototype_.processor = grid.next_processor++ % grid.launch.processor_count;
    prototype_.heartbeat = this;
    countdown = kJumpsPerHeartbeat;
  }

  void run() noexcept {
    const ir::FloatEnvironment environment;
    try {
      exec::run_guarded([](void* self) { static_cast<Worker*>(self)->run_blocks(); }, this);
    } catch (const Error& error) {
      const std::string place = describe_fault_place(grid_.unit, error.failure(), running_, is_between_turns_);
      grid_.fail_with(error.failure(), error.what() + place);
    } catch (const std::bad_alloc&) {
      grid_.fail_with(Failure::OutOfMemory, "out of memory while running a kernel");
    }
  }

 private:
  uint64_t blocks_left() const {
    return grid_.size - std::min(grid_.size, grid_.next_block.load(std::memory_order_relaxed));
  }

  // So that compiling starts while a long block is still being interpreted.
  void beat() override {
    countdown = kJumpsPerHeartbeat;
    account(*running_->code(), Clock::now());
  }

  void account(const exec::Code& code, Clock::time_point now) {
    grid_.choice.account(code, now - std::exchange(accounted_until_, now), batch_size_, blocks_left());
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
    const uint64_t left = blocks_left();
    if (code_) {
      account(*code_, now);
      const bool may_grow = now - batch_start_ < kBatchTime && !has_polled_;
      batch_size_ = std::max<uint64_t>(std::min(may_grow ? 2 * batch_size_ : batch_size_, left / 2 / grid_.workers), 1);
      if (has_polled_) batch_size_ = 1;
    }
    batch_start_ = accounted_until_ = now;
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
    if (const exec::WaitPoint* point = resident.scheduler().unusual_wait(); point && settings_.verbose)
      grid_.choice.note_unusual_wait(*point);
    if (outcome == Outcome::Blocked) fail(Failure::Deadlock, "deadlock");
    if (outcome == Outcome::Finished) running_ = nullptr;
    return outcome;
  }

  // Gives each resident block a turn. Says whether any may be waiting for another.
  bool run_residents() {
    bool any_polls = false;
    for (size_t i = 0; i < residents_.size();) {
      const Outcome outcome = run_block(*residents_[i]);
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

  void run_blocks() {
    const unsigned patience = grid_.launch.grid_workspace ? 0 : kRoundsBeforeAdmitting;
    while (!residents_.empty() || start_block()) {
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
      if (residents_.size() == kMaxResident || !start_block()) std::this_thread::yield();
    }
  }

  RunningGrid& grid_;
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
  Clock::time_point accounted_until_;
  unsigned idle_rounds_ = 0;  // of polling, since a block last started or ended
  bool is_exhausted_ = false;
  bool has_polled_ = false;
  bool is_flushing_ = false;
  bool is_between_turns_ = false;
};

}  // namespace

void work_on(RunningGrid& grid) noexcept { Worker(grid).run(); }

}  // namespace softwarp::device
