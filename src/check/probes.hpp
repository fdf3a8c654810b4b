// Puts calls of the routine Probe into a kernel, so that it can be checked in compiled code.
#pragma once

#include <optional>

#include "check/survey.hpp"
#include "exec/observer.hpp"
#include "exec/routine.hpp"

namespace softwarp::check {

// Memory in which accesses need no probe. A launch has one after its parameters for each set of roots.
struct Clearance {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

// The variants of Probe. Those from kFirstAccess on stand for Probed::accesses, in order. Their operands are an
// address, how many barriers the thread has passed, and what it stores. They give the lanes that must not go ahead.
enum ProbeKind : uint32_t {
  kThreadEnd,  // with a hash of the thread's pattern
  kWarpSync,   // with its members, and the count of barriers
  kFirstAccess,
};

struct Probed {
  ir::Function function;
  std::vector<ir::Inst> accesses;  // as they stand in the kernel without probes
  std::vector<Roots::Set> clearances;
  uint32_t clearance_offset = 0;
};

// These take a kernel as ir::prepare leaves it for observers.

// Probes the accesses that may be out of bounds, and lets them go ahead.
Probed probe_bounds(const ir::Unit& unit, const Survey& survey, uint32_t parameter_bytes);

// Probes global memory, and has each thread hash its pattern: all else that the checkers would look at, such as its
// shared addresses and its barriers. None for a kernel whose blocks may talk to each other, or cannot run twice.
std::optional<Probed> probe_everything(const ir::Unit& unit, const Survey& survey, uint32_t parameter_bytes);

// The probe of an access, as the interpreter would show that access.
class ProbedStep {
 public:
  ProbedStep(const Probed& probed, const exec::RoutineCall& call, bool has_values);

  const exec::Step& step() const { return step_; }

 private:
  static constexpr size_t kMaxElements = 8;

  const void* args_[2 + kMaxElements];
  void* results_[kMaxElements];
  exec::Step step_;
};

}  // namespace softwarp::check
