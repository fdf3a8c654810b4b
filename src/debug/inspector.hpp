#pragma once

#include <optional>

#include "debug/agent.hpp"
#include "debug/marks.hpp"
#include "debug/stepper.hpp"
#include "debug/threads.hpp"
#include "exec/audience.hpp"

namespace softwarp::debug {

// Watches one launch in the interpreter, on one thread, and stops it where the debugger wants.
class Inspector final : public exec::Audience, exec::Observer, exec::Probes {
 public:
  // A launch that ran compiled has ended in this block. It alone runs again, to come to the same end.
  struct Replay {
    exec::Dim3 block;
    Error error;
  };

  // `launched` is the event that got the orders.
  Inspector(Agent& agent, const Subject& subject, Event launched, Orders orders, std::optional<Replay> replay);

  // The checker's, which then sees the launch as if it were alone.
  void share_with(exec::Audience& audience) { other_audience_ = &audience; }
  void stop_at_finding(const std::string& text, std::optional<Thread> thread);
  bool has_stopped_at_fault() const { return has_stopped_at_fault_; }

  unsigned most_workers() const override { return 1; }
  void attend(exec::Block& prototype) override;
  void launch_failed(const Error& error, const exec::Block* block) override;

 private:
  // The latest step that may fault.
  struct Suspect {
    exec::Mask lanes = 0;
    unsigned bytes = 0;  // if it is an access
    Space space{};
    uint64_t addresses[exec::kWarpSize];
  };
  struct Change {
    Watchpoint watchpoint;
    exec::Mask lanes;
    Bytes old_value;
  };

  void probe(const exec::RoutineCall&) override {}
  bool run_instead(exec::Dim3 index) override { return index != replay_->block; }

  void block_started(exec::Block& block) override;
  void block_ended(exec::Block& block) override;
  exec::Mask before(const exec::Step& step) override;
  void after(const exec::Step& step) override;
  void edge_taken(exec::Warp& warp, exec::Mask lanes, const ir::Edge& edge) override;
  void lanes_met(exec::Warp& warp, exec::Mask lanes, ir::Collective kind, bool forced) override;
  void barrier_reached(exec::Warp& warp, exec::Mask lanes, unsigned barrier, ir::BarrierMode mode,
                       uint32_t site) override;
  void barrier_opened(exec::Block& block, unsigned barrier, uint32_t threads,
                      std::span<const exec::Mask> lanes) override;
  exec::AsyncObserver* async_observer() override { return other_ ? other_->async_observer() : nullptr; }

  void start_instruction(const exec::Step& step);
  bool finishes_step(const exec::Step& step);
  void watch_access(const exec::Step& step);
  exec::Mask guilty_lanes() const;
  void stop(Event event);
  void obey(Orders orders);

  Agent& agent_;
  const Subject& subject_;
  const Event launched_;
  const std::optional<Replay> replay_;
  const std::vector<bool> is_prologue_;
  Threads threads_;
  std::optional<Marks> marks_;
  std::vector<int> marked_;  // the breakpoints that the marks are for
  std::vector<Watchpoint> watchpoints_;
  std::optional<Stepper> stepper_;
  exec::Audience* other_audience_ = nullptr;
  exec::Observer* other_ = nullptr;
  bool other_saw_step_ = false;
  const exec::Warp* running_ = nullptr;
  exec::Mask running_lanes_ = 0;
  Suspect suspect_;
  std::vector<Change> changes_;
  uint64_t instructions_ = 0;
  bool has_stopped_at_fault_ = false;
};

}  // namespace softwarp::debug
