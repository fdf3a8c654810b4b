#include "ir/passes/waiting_loops.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "ir/routines.hpp"

namespace softwarp::ir {
namespace {

bool is_routine(const Inst& inst, RoutineId id) {
  return inst.op == Op::Routine && inst.attribute.as<RoutineUse>().id == id;
}

// Its answer can change only when its block counts a phase.
bool tests_phase(const Inst& inst) {
  return is_routine(inst, RoutineId::MbarrierTest) || is_routine(inst, RoutineId::ClusterWait) ||
         is_routine(inst, RoutineId::SetRegisters) || is_routine(inst, RoutineId::AwaitWgmma);
}

bool only_passes_time(const Inst& inst) {
  return is_routine(inst, RoutineId::Clock) || is_routine(inst, RoutineId::GlobalTimer) ||
         is_routine(inst, RoutineId::Sleep);
}

bool may_read_other_blocks_writes(const Inst& inst) {
  if (inst.op != Op::Load && inst.op != Op::Atomic) return is_routine(inst, RoutineId::Swap128);
  const auto access = inst.attribute.as<Access>();
  return !access.invariant && (access.space == Space::Global || access.space == Space::Generic);
}

// Whether further rounds are pointless until a phase ends: the loop changes nothing, each round tests one phase of one
// mbarrier, and nothing else leads out.
bool only_awaits_a_phase(const Function& function, const Loops& loops, const Invariants& invariants, BlockId header) {
  const Inst* test = nullptr;
  std::set<Value> outcomes;  // made of the test's result and of invariants
  const auto is_outcome = [&](Value value) { return outcomes.contains(value); };
  const auto is_invariant = [&](Value value) { return invariants.holds(value, header); };
  const auto is_steady = [&](Value value) { return is_outcome(value) || is_invariant(value); };
  BlockId rejoin = header;  // rounds may skip the blocks before this one
  bool tests_each_round = false;
  for (BlockId id = header; id <= loops.latch(header); id = block_id(id + 1)) {
    const Block& block = function.blocks[id];
    for (const Inst& inst : std::span(block.insts).first(block.insts.size() - 1)) {
      if (tests_phase(inst)) {
        if (!std::ranges::all_of(inst.args, is_invariant) || (test && test->args != inst.args)) return false;
        test = &inst;
        outcomes.insert(inst.result());
      } else if (is_pure(inst.op)) {
        if (std::ranges::any_of(inst.args, is_outcome) && std::ranges::all_of(inst.args, is_steady))
          outcomes.insert(inst.result());
      } else if (!only_passes_time(inst) && inst.op != Op::Note && inst.op != Op::Fence) {
        return false;
      }
    }
    const Inst& last = block.terminator();
    const auto is_inside = [&](const Edge& edge) { return loops.contains(header, edge.to); };
    if (last.op == Op::ExitIf || !std::ranges::all_of(block.edges, is_inside)) {
      if (last.args.empty() || !is_outcome(last.args[0])) return false;
      tests_each_round |= rejoin <= id;
    }
    for (const Edge& edge : block.edges) {
      if (is_inside(edge)) rejoin = std::max(rejoin, edge.to);
    }
  }
  return tests_each_round;
}

}  // namespace

Invariants::Invariants(const Function& function) : latest_source_(function.value_count()) {
  for (auto id = block_id(0); id < function.blocks.size(); id = block_id(id + 1)) {
    for (const Value param : function.blocks[id].params) latest_source_[param] = id;
    for (const Inst& inst : function.blocks[id].insts) {
      BlockId latest = is_pure(inst.op) ? block_id(0) : id;
      for (const Value arg : inst.args) latest = std::max(latest, latest_source_[arg]);
      for (unsigned i = 0; i < inst.result_count; ++i) latest_source_[inst.result(i)] = latest;
    }
  }
}

Wait::Kind kind_of_wait(const Function& function, const Loops& loops, const Invariants& invariants, BlockId header) {
  if (only_awaits_a_phase(function, loops, invariants, header)) return Wait::Kind::Phase;
  for (size_t id = header; id <= loops.latch(header); ++id) {
    if (std::ranges::any_of(function.blocks[id].insts, may_read_other_blocks_writes)) return Wait::Kind::Poll;
  }
  return Wait::Kind::PollInBlock;
}

}  // namespace softwarp::ir
