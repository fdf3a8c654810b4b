// Operations across lanes, and those that call out of compiled code.
#include <algorithm>

#include "ir/float_modes.hpp"
#include "jit/emit/emitter.hpp"
#include "support/host/processor.hpp"

namespace softwarp::jit {
namespace {

using ir::Op;
using llvm::Value;

const ir::Inst* table_behind(const Emitter& e, ir::Value value) {
  const ir::Inst* maker = e.plan.definitions[value].inst;
  return maker && maker->op == Op::Table ? maker : nullptr;
}

void receive(Emitter& e, ir::Value value, Value* from) {
  const ir::Type type = e.function.type(value);
  if (e.plan.is_uniform[value]) return e.define(value, 0, e.read(e.integer(type), from));
  const Values parts = e.load_lanes(type, from);
  for (unsigned p = 0; p < e.parts; ++p) e.define(value, p, parts[p]);
}

void call_lane_function(Emitter& e, const ir::Inst& inst) {
  Value* function = e.address_of({Callee::LaneFunction, ir::Attribute(ir::lane_operation(e.function, inst)).bits()});
  e.pass_operands(inst, 0);
  e.call(Import::Lanewise,
         {function, e.getInt32(host::control_word(e.plan.flushes, ir::rounding(inst))), e.scratch(0)});
}

void compute_whole(Emitter& e, const ir::Inst& inst) {
  const ir::Value result = inst.result();
  if (inst.op != Op::FFma || e.function.type(result) != ir::Type::B32 || e.plan.flushes || e.plan.is_uniform[result]) {
    call_lane_function(e, inst);
    return receive(e, result, e.scratch(3));
  }
  const Values parts = fma_near_addend(e, inst, [&] {
    call_lane_function(e, inst);
    return e.load_lanes(ir::Type::B32, e.scratch(3));
  });
  for (unsigned p = 0; p < e.parts; ++p) e.define(result, p, parts[p]);
}

void call_routine(Emitter& e, const ir::Inst& inst) {
  Value* lanes = e.active_bits(inst.args[0]);
  e.have_operands(inst);
  const auto skip = [&] {
    Values zeros;
    for (unsigned i = 0; i < inst.result_count; ++i)
      zeros.append(e.parts, llvm::Constant::getNullValue(e.vector(e.integer(e.function.type(inst.result(i))))));
    return zeros;
  };
  const auto run = [&] {
    const unsigned first_result = inst.args.size();
    e.pass_operands(inst, 1);
    e.note_site(inst.site, true);
    e.call(Import::Routine, {e.warp, e.getInt64(inst.attribute.bits()), lanes, e.scratch(0), e.scratch(first_result),
                             e.getInt32(inst.result_count)});
    Values results;
    for (unsigned i = 0; i < inst.result_count; ++i)
      results.append(e.load_lanes(e.function.type(inst.result(i)), e.scratch(first_result + i)));
    return results;
  };
  const Values results =
      e.function.equals(inst.args[0], 1) ? run() : e.either(e.CreateIsNull(lanes), Emitter::Odds::Likely, skip, run);
  for (unsigned i = 0; i < results.size(); ++i) e.define(inst.result(i / e.parts), i % e.parts, results[i]);
}

void combine(Emitter& e, const ir::Inst& inst) {
  e.pass_operands(inst, 0);
  e.call(Import::Combine, {e.getInt64(inst.attribute.bits()), e.getInt1(e.function.type(inst.args[1]) == ir::Type::B64),
                           e.mask(), e.scratch(0)});
  Value* first = e.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, e.mask(), e.getTrue());
  receive(e, inst.result(),
          e.plan.is_uniform[inst.result()] ? e.CreateGEP(e.getInt32Ty(), e.scratch(2), first) : e.scratch(2));
}

Value* are_present(Emitter& e, ir::Value members) {
  Value* absent = e.CreateAnd(e.read(e.getInt32Ty(), e.warp, offsetof(exec::Warp, live)), e.CreateNot(e.mask()));
  if (e.plan.is_uniform[members]) return e.CreateIsNull(e.CreateAnd(e.as_integer(e.scalar(members)), absent));
  Value* misses = e.splat(e.getFalse());
  for (unsigned p = 0; p < e.parts; ++p) {
    Value* names_absent = e.CreateIsNotNull(e.CreateAnd(e.as_integer(e.part(members, p)), e.splat(absent)));
    misses = e.CreateOr(e.CreateAnd(names_absent, e.running(p)), misses);
  }
  return e.CreateNot(e.any(misses));
}

void post(Emitter& e, const ir::Inst& inst) {
  const int64_t bytes = e.lanes * width(e.function.type(inst.args[0])) / 8;
  const auto box = int64_t(offsetof(exec::Warp, mailbox) + inst.attribute.bits() * sizeof(exec::Lanes));
  for (unsigned p = 0; p < e.parts; ++p) {
    e.CreateMaskedStore(e.part(inst.args[0], p), e.at(e.warp, box + p * bytes), llvm::Align(1), e.running(p));
  }
}

Value* place_of_lane(Emitter& e, Value* lanes, ir::Value value, ir::Value lane) {
  return e.CreateGEP(e.integer(e.function.type(value)), lanes, e.CreateZExt(e.scalar(lane), e.getInt64Ty()));
}

void stash(Emitter& e, const ir::Inst& inst) {
  const ir::Value value = inst.args[0];
  Value* room = e.stash(inst.attribute.bits());
  if (inst.args.size() == 1) return e.store_lanes(value, room);
  Value* place = place_of_lane(e, room, value, inst.args[1]);
  if (e.plan.is_uniform[value]) {
    e.CreateStore(e.scalar(value), place);
    return;
  }
  e.store_lanes(value, e.scratch(0));
  e.CreateStore(e.CreateLoad(e.integer(e.function.type(value)), place_of_lane(e, e.scratch(0), value, inst.args[1])),
                place);
}

void unstash(Emitter& e, const ir::Inst& inst) {
  Value* room = e.stash(inst.attribute.bits());
  receive(e, inst.result(), inst.args.empty() ? room : place_of_lane(e, room, inst.result(), inst.args[0]));
}

void trap(Emitter& e, const ir::Inst& inst) {
  const ir::Value predicate = inst.args[0];
  const auto fault_if = [&](Value* fires) { e.fault_if(fires, inst.attribute.as<Failure>(), inst.site); };
  if (e.plan.is_uniform[predicate]) return fault_if(e.scalar(predicate));
  // Most checks are of a scalar, and lanes matter only once it has failed.
  Value* may_fire = e.getTrue();
  if (const ir::Inst* maker = e.plan.definitions[predicate].inst;
      maker && maker->op == Op::And && e.plan.definitions[predicate].block == e.current()) {
    for (const ir::Value arg : maker->args) may_fire = e.plan.is_uniform[arg] ? e.scalar(arg) : may_fire;
  }
  for (unsigned p = 0; p < e.parts; ++p) e.part(predicate, p);
  e.branch(
      e.CreateNot(may_fire), Emitter::Odds::Likely, [] {},
      [&] { fault_if(e.CreateIsNotNull(e.active_bits(predicate))); });
}

Values integer_parts(Emitter& e, ir::Value value) {
  Values parts;
  for (unsigned p = 0; p < e.parts; ++p) parts.push_back(e.as_integer(e.part(value, p)));
  return parts;
}

// A part that only changes places stays the same value. So the parts of a butterfly's sum are computed once.
Value* permute_known(Emitter& e, ir::Value values, const llvm::ConstantDataVector& sources) {
  std::vector<int> wanted;
  bool is_whole_part = true;
  for (unsigned lane = 0; lane < e.lanes; ++lane) {
    wanted.push_back(int(sources.getElementAsInteger(lane) % kWarpSize));
    is_whole_part &= wanted[lane] == int(wanted[0] / e.lanes * e.lanes + lane);
  }
  return is_whole_part ? e.part(values, wanted[0] / e.lanes) : rearrange(e, integer_parts(e, values), {wanted})[0];
}

void find_wrapped(Emitter& e, const ir::Inst& inst) {
  Value* index = e.as_integer(e.scalar(inst.args[0]));
  const ir::Table& table = e.function.tables[inst.attribute.bits()];
  const auto [least, most] = std::ranges::minmax(table.entries, {}, [](uint64_t entry) { return int32_t(entry); });
  const auto test_each_lane = [&] {
    Value* lanes = e.getInt32(0);
    for (unsigned p = 0; p < e.parts; ++p) {
      Value* distances = e.constants(e.getInt32Ty(), [&](unsigned lane) { return table.at(0, p * e.lanes + lane); });
      Value* is_lower = e.CreateICmpULT(e.CreateAdd(e.splat(index), distances), e.splat(index));
      Value* wraps = e.to_bits(e.CreateXor(is_lower, e.CreateIsNeg(distances)));
      lanes = e.CreateOr(e.CreateShl(e.CreateZExt(wraps, e.getInt32Ty()), uint64_t{p} * e.lanes), lanes);
    }
    return Values{e.CreateAnd(lanes, e.function.bits(inst.args[1]))};
  };
  Value* none_wraps =
      e.CreateICmpULE(e.CreateAdd(index, e.getInt32(uint32_t(least))), e.getInt32(UINT32_MAX - uint32_t(most - least)));
  e.define(inst.result(), 0,
           e.either(none_wraps, Emitter::Odds::Sure, [&] { return Values{e.getInt32(0)}; }, test_each_lane)[0]);
}

}  // namespace

void emit_permute(Emitter& e, const ir::Inst& inst, unsigned part) {
  const ir::Value values = inst.args[0];
  const ir::Value sources = inst.args[1];
  if (e.plan.is_uniform[values]) return e.define(inst.result(), 0, e.scalar(values));
  if (e.plan.is_uniform[sources]) {
    Value* lane = e.CreateAnd(e.as_integer(e.scalar(sources)), kWarpSize - 1);
    if (const ir::Inst* table = table_behind(e, values)) {
      return e.define(inst.result(), 0, e.table_entry(table->attribute.bits(), ir::Type::B32, lane, false));
    }
    if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(lane)) {
      const uint64_t number = known->getZExtValue();
      return e.define(inst.result(), 0, e.CreateExtractElement(e.part(values, number / e.lanes), number % e.lanes));
    }
    e.store_lanes(values, e.scratch(0));
    return e.define(inst.result(), 0, e.read(e.getInt32Ty(), e.CreateGEP(e.getInt32Ty(), e.scratch(0), lane)));
  }
  Value* lanes = e.as_integer(e.part(sources, part));
  const auto* known = llvm::dyn_cast<llvm::ConstantDataVector>(lanes);
  e.define(inst.result(), part,
           known ? permute_known(e, values, *known) : e.instruction_set.permute(e, integer_parts(e, values), lanes));
}

void emit_warp_wide(Emitter& e, const ir::Inst& inst) {
  switch (inst.op) {
    case Op::Atomic: return emit_atomic(e, inst);
    case Op::Mma:
      e.pass_operands(inst, 0);
      e.call(Import::Mma, {e.getInt64(inst.attribute.bits()), e.scratch(0), e.scratch(inst.args.size())});
      for (unsigned i = 0; i < inst.result_count; ++i) receive(e, inst.result(i), e.scratch(inst.args.size() + i));
      return;
    case Op::Fence: return emit_fence(e, inst.attribute.as<ir::Access>().order, inst.attribute.as<ir::Access>().scope);
    case Op::ActiveMask: return e.define(inst.result(), 0, e.mask());
    case Op::Vote: return e.define(inst.result(), 0, e.active_bits(inst.args[0]));
    case Op::Surely: return e.define(inst.result(), 0, e.CreateICmpEQ(e.active_bits(inst.args[0]), e.mask()));
    case Op::Wrapped: return find_wrapped(e, inst);
    case Op::Combine: return combine(e, inst);
    case Op::Present: return e.define(inst.result(), 0, are_present(e, inst.args[0]));
    case Op::Routine: return call_routine(e, inst);
    case Op::Trap: return trap(e, inst);
    case Op::Note: return;
    case Op::Stash: return stash(e, inst);
    case Op::Unstash: return unstash(e, inst);
    case Op::Prefetch: return emit_prefetch(e, inst);
    case Op::Post: return post(e, inst);
    case Op::Collect: return receive(e, inst.result(), e.at(e.warp, offsetof(exec::Warp, answer)));
#include "ir/lanewise_cases.inc"
      return compute_whole(e, inst);
    // These are made where they are used,
    case Op::Special:
    case Op::Param:
    case Op::Symbol:
    case Op::Table:
    // these have emitters of their own,
    case Op::LoadLanes:
    case Op::StoreLanes:
    case Op::Permute:
    case Op::Jump:
    case Op::Branch:
    case Op::Suspend:
    case Op::ExitIf:
    case Op::Exit:
    // and passes have replaced these.
    case Op::Load:
    case Op::Store:
    case Op::ToGeneric:
    case Op::FromGeneric:
    case Op::InSpace:
    case Op::Sync:
    case Op::Barrier:
    case Op::Read:
    case Op::Write:
    case Op::Call:
    case Op::Frame:
    case Op::StackSave:
    case Op::StackRestore:
    case Op::Return: break;
  }
  fail(Failure::Internal, "the JIT cannot compile {}", ir::info(inst.op).text);
}

}  // namespace softwarp::jit
