#include "check/screen.hpp"

#include "exec/faults.hpp"
#include "support/host/processor.hpp"

namespace softwarp::check {
namespace {

using exec::LanesOf;
using exec::Mask;
using ir::Op;

constexpr size_t kMaxPatterns = 1 << 14;
// A block that ran once earns this much credit, one that was interpreted 1, and one that ran twice costs the last.
constexpr int kGain = 32;
constexpr int kReplayCost = 64;
constexpr int kMaxCredit = 8 * kReplayCost;

uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
  return word ^ word >> 29;
}

void run_to_end(exec::ResidentCluster& block) {
  using Outcome = exec::Scheduler::Outcome;
  for (Outcome outcome = block.run(); outcome != Outcome::Finished; outcome = block.run()) {
    if (outcome == Outcome::Blocked) fail(Failure::Deadlock, "deadlock");
  }
}

}  // namespace

bool Patterns::contains(uint64_t pattern) const {
  const std::shared_lock lock(mutex_);
  return good_.contains(pattern);
}

void Patterns::add(uint64_t pattern) {
  const std::lock_guard lock(mutex_);
  if (good_.size() == kMaxPatterns) good_.clear();
  good_.insert(pattern);
}

Screen::Screen(LaunchState& launch, GlobalAccesses& globals, const Kernel& kernel, const exec::Block& prototype)
    : launch_(launch), globals_(globals), kernel_(kernel), prototype_(prototype), credit_(kMaxCredit / 2) {
  prototype_.observer = nullptr;
  prototype_.heartbeat = nullptr;
  prototype_.probes = this;
}

bool Screen::run_instead(exec::Dim3 index) {
  if (credit_ < 0) {
    ++credit_;
    return false;
  }
  if (!compiled_) {
    const exec::Code* code = kernel_.compiled();
    if (!code) return false;
    compiled_ = exec::ResidentCluster::acquire(1);
    compiled_->configure(prototype_, *code);
  }
  const bool has_ended = run_compiled(index);
  if (has_ended && !has_read_unwritten_ && is_known(pattern_)) {
    credit_ = std::min(credit_ + kGain, kMaxCredit);
    return true;
  }
  credit_ -= kReplayCost;
  const bool is_clean = replay(index);
  if (!has_ended) {
    overlay_.flush();
  } else if (is_clean) {
    kernel_.patterns.add(pattern_);
  }
  return true;
}

// Returns false after a fault.
bool Screen::run_compiled(exec::Dim3 index) {
  const exec::Launch& launch = *prototype_.launch;
  // The same addresses may be wrong with less memory.
  pattern_ = scramble(uint64_t{prototype_.shared_bytes} << 32 | prototype_.local_bytes) + launch.block.volume();
  barriers_ = 0;
  has_read_unwritten_ = false;
  undo_.clear();
  races_.ordering.start(number_of(launch.grid, index), launch.block.volume());
  // Out here, since a wild access skips the destructors within.
  const host::FloatEnvironment environment(host::control_word(compiled_->code()->flushes));
  compiled_->start(index, std::nullopt);
  try {
    exec::run_guarded([](void* block) { run_to_end(*static_cast<exec::ResidentCluster*>(block)); }, compiled_.get());
    return true;
  } catch (const Error&) {
    if (*prototype_.stop) throw;
    return false;
  }
}

// Returns whether nothing was wrong, and no value undefined.
bool Screen::replay(exec::Dim3 index) {
  if (!judge_) {
    judge_ = make_checker(launch_, globals_, &overlay_);
    exec::Block watched = prototype_;
    watched.observer = judge_.get();
    replayed_ = exec::ResidentCluster::acquire(1);
    replayed_->configure(watched, kernel_.interpreted);
  }
  overlay_.reset(undo_);
  const uint64_t findings = launch_.reporter.total();
  judge_->has_met_undefined = false;
  const host::FloatEnvironment environment(host::control_word(kernel_.interpreted.flushes));
  replayed_->start(index, std::nullopt);
  run_to_end(*replayed_);
  return !judge_->has_met_undefined && launch_.reporter.total() == findings;
}

bool Screen::is_known(uint64_t pattern) {
  uint64_t& recent = recent_patterns_[pattern % recent_patterns_.size()];
  if (recent != pattern && kernel_.patterns.contains(pattern)) recent = pattern;
  return recent == pattern;
}

// A sum, since threads end in any order.
void Screen::mix(uint64_t word, uint32_t thread) { pattern_ += scramble(scramble(word + 1) + thread); }

void Screen::pass_barriers(const exec::RoutineCall& call) {
  const uint32_t passed = call.args[1].b32[std::countr_zero(call.mask)];
  if (passed <= barriers_) return;
  barriers_ = passed;
  races_.ordering.sync_block();
}

void Screen::probe(const exec::RoutineCall& call) {
  const uint32_t first_thread = call.warp.index * exec::kWarpSize;
  if (call.variant == kThreadEnd) {
    for (const unsigned lane : LanesOf(call.mask)) mix(call.args[0].b32[lane], first_thread + lane);
    return;
  }
  pass_barriers(call);
  if (call.variant == kWarpSync) {
    for (Mask left = call.mask; left;) {
      const Mask party = call.args[0].b32[std::countr_zero(left)] | (left & -left);
      races_.ordering.sync_warp(call.warp.index, party);
      left &= ~party;
    }
    return;
  }
  const ProbedStep probed(kernel_.probed, call, true);
  interp::for_each_space(probed.step(), [&](interp::MemoryAccess& access) {
    if (!access.is_shared()) {
      call.results[0].b1 = check_global(access);
      return;
    }
    const uint64_t place = scramble(uint64_t{access.site()} << 32 | barriers_);
    for (const unsigned lane : LanesOf(access.lanes)) mix(place + access.addresses[lane], first_thread + lane);
  });
}

Mask Screen::check_global(interp::MemoryAccess& access) {
  const Mask wanted = access.lanes;
  Strips strips(access);
  const Bounds::Valid region = globals_.admit(access, strips);
  follow_written(access, strips, region);
  globals_.record(races_, access, strips, region);
  return wanted & ~access.lanes;
}

void Screen::follow_written(const interp::MemoryAccess& access, const Strips& strips, const Bounds::Valid& region) {
  const bool is_written = strips.highest + access.bytes <= region.written_end;
  const bool is_load = access.op() == Op::Load;
  if (is_written && (is_load || !region.may_be_read)) return;
  for (const Strip& strip : strips) {
    strip.for_each_range([&](uint64_t address, uint64_t bytes) {
      WrittenBytes* const written = is_written ? nullptr : written_.find(address);
      const bool reads_unwritten = access.op() != Op::Store && written && written->first_unwritten(address, bytes);
      has_read_unwritten_ |= reads_unwritten;
      if (is_load) return;
      if (region.may_be_read || reads_unwritten) undo_.save(address, bytes, written);
      if (written) written->write_range(address, bytes);
    });
  }
}

}  // namespace softwarp::check
