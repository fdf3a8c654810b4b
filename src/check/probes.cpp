#include "check/probes.hpp"

#include <algorithm>

#include "interp/memory_access.hpp"
#include "ir/passes/passes.hpp"
#include "ir/remark.hpp"
#include "ir/rewrite.hpp"
#include "ir/routines.hpp"
#include "ir/verify.hpp"

namespace softwarp::check {
namespace {

using namespace ir;

unsigned bytes_of(const Inst& access) {
  const size_t elements = access.op == Op::Atomic ? 1
                          : access.op == Op::Load ? access.result_count
                                                  : access.args.size() - 2;
  return access.attribute.as<Access>().bytes * elements;
}

bool is_programs_access(const Inst& inst) { return interp::is_access(inst) && !inst.attribute.as<Access>().internal; }

bool is_routine(const Inst& inst, RoutineId id) {
  return inst.op == Op::Routine && inst.attribute.as<RoutineUse>().id == id;
}

bool is_note(const Inst& inst, NoteKind kind) { return inst.op == Op::Note && inst.attribute.as<NoteKind>() == kind; }

RoutineUse probe_use(uint32_t variant) { return {RoutineId::Probe, variant}; }

Value lies_in(Builder& b, const Inst& access, Value start, Value size) {
  const unsigned excess = bytes_of(access) - 1;
  return b.lt_u(b.sub(access.args[1], start), b.sub(b.max_u(size, excess), excess));
}

class Prober {
 public:
  Prober(const Unit& unit, const Survey& survey, uint32_t parameter_bytes)
      : survey_(survey), probed_{unit.functions[0], {}, {}, (parameter_bytes + 63) / 64 * 64} {}

  Function& function() { return probed_.function; }

  Value is_cleared(Builder& b, const Inst& access) {
    const Roots::Set roots = survey_.roots.of(access.args[1]);
    if (!roots) return b.boolean(false);
    std::vector<Roots::Set>& all = probed_.clearances;
    const size_t index = std::ranges::find(all, roots) - all.begin();
    if (index == all.size()) all.push_back(roots);
    const auto field = [&](size_t offset) {
      const auto at = uint32_t(probed_.clearance_offset + index * sizeof(Clearance) + offset);
      return b.emit(Op::Param, Type::B64, {}, ParamField{at, sizeof(uint64_t)});
    };
    const Value start = field(offsetof(Clearance, address));
    return lies_in(b, access, start, field(offsetof(Clearance, bytes)));
  }

  RoutineUse add(const Inst& access) {
    probed_.accesses.push_back(access);
    return probe_use(kFirstAccess + probed_.accesses.size() - 1);
  }

  Probed finish() {
    if (!function().variables.empty()) build_ssa(function());
    simplify(function());
    verify(function());
    return std::move(probed_);
  }

 private:
  const Survey& survey_;
  Probed probed_;
};

// The constant in an address, which lies in the variable that it is for, unless an index is offset too far.
class Displacements {
 public:
  explicit Displacements(const Function& function) : constants_(function.value_count()) {
    const auto of = [&](Value value) { return function.is_constant(value) ? function.bits(value) : constants_[value]; };
    for (size_t b = 0; b < function.blocks.size(); ++b) {
      for (const Inst& inst : function.blocks[b].insts) {
        if (inst.op == Op::Add || inst.op == Op::Or) constants_[inst.result()] = of(inst.args[0]) + of(inst.args[1]);
        if (inst.op == Op::Sub || inst.op == Op::Trunc || inst.op == Op::ZExt)
          constants_[inst.result()] = of(inst.args[0]);
        if (inst.op == Op::Select) constants_[inst.result()] = of(inst.args[1]);
        if (is_programs_access(inst)) constants_[inst.args[1]] = of(inst.args[1]);
      }
      for (const Edge& edge : function.blocks[b].edges) {
        for (size_t i = 0; edge.to > b && i < edge.args.size(); ++i) {
          constants_[function.blocks[edge.to].params[i]] = of(edge.args[i]);
        }
      }
    }
  }

  int32_t of(Value address) const { return int32_t(constants_[address]); }

 private:
  std::vector<uint32_t> constants_;
};

Value is_in_shared_variable(Builder& b, const Unit& unit, const Inst& access, int32_t displacement) {
  // Half of the gap before a variable counts as its own, for such as s[t - 1].
  const int64_t probe = int64_t{displacement} + 32;
  if (unit.shared_variables.empty() || probe >= unit.dynamic_shared_offset)
    return lies_in(b, access, b.u32(unit.dynamic_shared_offset), b.special(Special::DynamicSharedBytes));
  const NamedRange* likely = &unit.shared_variables.front();
  for (const NamedRange& variable : unit.shared_variables) {
    if (variable.offset <= probe) likely = &variable;
  }
  return lies_in(b, access, b.u32(likely->offset), b.u32(likely->bytes));
}

bool can_run_twice(const Function& function, const Survey& survey, const Inst& inst) {
  if (interp::is_access(inst)) {
    const auto access = inst.attribute.as<Access>();
    if (access.async || access.order > Order::Relaxed) return false;
    return !may_be_global(inst) || access.order == Order::Weak || (inst.op == Op::Atomic && !survey.observes(inst));
  }
  switch (inst.op) {
    case Op::Fence: return false;
    case Op::Suspend: return inst.attribute.as<Wait>().kind == Wait::Kind::Turn;
    case Op::Note: return is_note(inst, NoteKind::Instruction) || is_note(inst, NoteKind::LocalObject);
    case Op::Barrier:
      return inst.attribute.as<BarrierMode>().kind != BarrierKind::Arrive && function.equals(inst.args[0], 0) &&
             function.equals(inst.args[1], 0);
    case Op::Routine: {
      const auto [id, variant] = inst.attribute.as<RoutineUse>();
      if (id == RoutineId::Remark) return Remark(variant) == Remark::MisalignedMatrix;
      if (id == RoutineId::MatrixProduct) return true;
      if (id == RoutineId::FailAssertion || id == RoutineId::FetchTexture || id == RoutineId::QueryTexture) return true;
      return effect(id) == RoutineEffect::Pure && id != RoutineId::Undefined;
    }
    default: return true;
  }
}

class PatternProber {
 public:
  PatternProber(const Unit& unit, const Survey& survey, uint32_t parameter_bytes)
      : prober_(unit, survey, parameter_bytes),
        hash_(prober_.function().new_variable(Type::B32)),
        barriers_(prober_.function().new_variable(Type::B32)) {
    for (const Block& block : prober_.function().blocks) {
      for (const Inst& inst : block.insts) {
        has_barriers_ |= inst.op == Op::Barrier;
        has_pattern_ |=
            inst.op == Op::Barrier || inst.op == Op::Sync || (is_programs_access(inst) && !may_be_global(inst));
      }
    }
  }

  Probed run() {
    rewrite(prober_.function(), [&](Rewriter& b, Inst& inst) { return visit(b, inst); });
    return prober_.finish();
  }

 private:
  void mix(Builder& b, const Inst& inst, Value predicate, Value word) const {
    constexpr uint32_t kOdd = 0x9e3779b1;
    const Value salted = b.add(b.resize(word, Type::B32), uint32_t(inst.site * inst.site * kOdd + 1));
    b.write(hash_, b.add(b.mul(b.read(hash_), kOdd), b.select(predicate, salted, b.u32(0))));
  }

  void probe_global(Rewriter& b, Inst& access) {
    const Value predicate = access.args[0];
    const bool is_load = access.op == Op::Load;
    // Where a thread stores decides whether it went past a barrier or returned before it.
    if (!is_load && has_barriers_) mix(b, access, predicate, b.u32(0));
    const Value is_due = is_load ? b.bit_and(predicate, b.bit_not(prober_.is_cleared(b, access))) : predicate;
    std::vector<Value> operands{is_due, access.args[1], b.read(barriers_)};
    if (access.op == Op::Store) operands.insert(operands.end(), access.args.begin() + 2, access.args.end());
    constexpr Type kResult[] = {Type::B1};
    const Value is_refused = b.emit(Op::Routine, kResult, std::move(operands), prober_.add(access))[0];
    access.args[0] = b.bit_and(predicate, b.bit_not(is_refused));
  }

  void probe_sync(Rewriter& b, const Inst& sync) const {
    const Value members = sync.args[0];
    const auto collective = sync.attribute.as<Collective>();
    mix(b, sync, b.boolean(true), members);
    if (collective == Collective::Shuffle) mix(b, sync, b.ne(members, exec::kAllLanes), sync.args[2]);
    b.replace(sync.result(), b.emit_like(sync)[0]);
    if (collective == Collective::Meet)
      b.effect(Op::Routine, {b.boolean(true), members, b.read(barriers_)}, probe_use(kWarpSync));
  }

  bool visit(Rewriter& b, Inst& inst) {
    if (may_be_global(inst)) {
      probe_global(b, inst);
    } else if (is_programs_access(inst)) {
      mix(b, inst, inst.args[0], inst.args[1]);
    } else if (inst.op == Op::Barrier) {
      mix(b, inst, b.boolean(true), b.u32(0));
      b.write(barriers_, b.add(b.read(barriers_), 1));
    } else if (inst.op == Op::Sync) {
      probe_sync(b, inst);
      return true;
    } else if (is_routine(inst, RoutineId::FailAssertion) || is_routine(inst, RoutineId::Remark)) {
      // The block then runs again in the interpreter, which says what is wrong.
      b.trap_if(inst.args[0], Failure::Trap);
      return true;
    } else if (has_pattern_ && (inst.op == Op::Exit || inst.op == Op::ExitIf)) {
      const Value leaves = inst.op == Op::Exit ? b.boolean(true) : inst.args[0];
      b.effect(Op::Routine, {leaves, b.read(hash_)}, probe_use(kThreadEnd));
    }
    return inst.op == Op::Note;
  }

  Prober prober_;
  Variable hash_;
  Variable barriers_;
  bool has_barriers_ = false;
  bool has_pattern_ = false;
};

}  // namespace

Probed probe_bounds(const Unit& unit, const Survey& survey, uint32_t parameter_bytes) {
  Prober prober(unit, survey, parameter_bytes);
  const Displacements displacements(prober.function());
  rewrite(prober.function(), [&](Rewriter& b, const Inst& inst) {
    const Space space = inst.attribute.as<Access>().space;
    // The engines keep local accesses within the frame.
    if (is_programs_access(inst) && space != Space::Local) {
      Value is_fine = b.boolean(false);
      if (space == Space::Shared) is_fine = is_in_shared_variable(b, unit, inst, displacements.of(inst.args[1]));
      if (space == Space::Param) is_fine = lies_in(b, inst, b.special(Special::Parameters), b.u64(parameter_bytes));
      if (may_be_global(inst)) is_fine = prober.is_cleared(b, inst);
      b.effect(Op::Routine, {b.bit_and(inst.args[0], b.bit_not(is_fine)), inst.args[1]}, prober.add(inst));
    }
    return is_note(inst, NoteKind::Instruction) || is_note(inst, NoteKind::LocalObject) ||
           is_routine(inst, RoutineId::Remark);
  });
  return prober.finish();
}

std::optional<Probed> probe_everything(const Unit& unit, const Survey& survey, uint32_t parameter_bytes) {
  const Function& function = unit.functions[0];
  for (const Block& block : function.blocks) {
    const auto is_fit = [&](const Inst& inst) { return can_run_twice(function, survey, inst); };
    if (!std::ranges::all_of(block.insts, is_fit)) return std::nullopt;
  }
  return PatternProber(unit, survey, parameter_bytes).run();
}

ProbedStep::ProbedStep(const Probed& probed, const exec::RoutineCall& call, bool has_values)
    : step_{call.warp, call.mask, probed.accesses[call.variant - kFirstAccess], {}, {}} {
  args_[0] = &step_.lanes;
  args_[1] = &call.args[0];
  for (size_t i = 2; has_values && step_.inst.op == Op::Store && i < step_.inst.args.size(); ++i)
    args_[i] = &call.args[i];
  step_.args = {args_, step_.inst.args.size()};
  step_.results = {results_, step_.inst.result_count};
}

}  // namespace softwarp::check
