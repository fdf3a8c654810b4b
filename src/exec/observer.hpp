#pragma once

#include <span>

#include "exec/warp.hpp"

namespace softwarp::exec {

class AsyncObserver;

// An instruction that the interpreter runs. Each pointer is to a value's lanes, laid out as in Lanes.
struct Step {
  Warp& warp;
  Mask lanes;  // the running ones, whatever the instruction's predicate
  const ir::Inst& inst;
  std::span<const void* const> args;
  std::span<void* const> results;
};

// Watches one worker's share of a launch in the interpreter. Its blocks may take turns.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void block_started(Block&) {}
  virtual void block_ended(Block&) {}
  // Returns the lanes that may go ahead with a memory access; a load gives the others 0.
  virtual Mask before(const Step& step) { return step.lanes; }
  virtual void after(const Step&) {}
  virtual void edge_taken(Warp&, Mask, const ir::Edge&) {}

  // Lanes that suspended at a Sync go on. They were `forced` if some of their members could never have come.
  virtual void lanes_met(Warp&, Mask, ir::Collective, bool /*forced*/) {}
  virtual void barrier_reached(Warp&, Mask, unsigned /*barrier*/, ir::BarrierMode, uint32_t /*site*/) {}
  // With its count of threads, 0 for the whole block, and the lanes of each warp that waited.
  virtual void barrier_opened(Block&, unsigned /*barrier*/, uint32_t /*threads*/, std::span<const Mask>) {}

  // Whom to tell about deferred operations, mbarriers and the ranges that routines touch, if anyone.
  virtual AsyncObserver* async_observer() { return nullptr; }

  // While this is unset, the observer is spared pure operations and the notes that start instructions.
  bool wants_arithmetic = true;
};

}  // namespace softwarp::exec
