// One thread runs a block, so a whole warp's atomic on words of shared memory is 32 plain updates. Any other is a call.
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "jit/emit/emitter.hpp"

namespace softwarp::jit {
namespace {

using ir::AtomicOp;
using llvm::Value;
using Update = llvm::AtomicRMWInst::BinOp;

std::optional<Update> plain_update(const Emitter& e, ir::Access access) {
  if (access.space != ir::Space::Shared || access.bytes != 4 || e.plan.is_large) return std::nullopt;
  switch (access.atomic) {
    case AtomicOp::Add: return Update::Add;
    case AtomicOp::MinS: return Update::Min;
    case AtomicOp::MaxS: return Update::Max;
    case AtomicOp::MinU: return Update::UMin;
    case AtomicOp::MaxU: return Update::UMax;
    case AtomicOp::And: return Update::And;
    case AtomicOp::Or: return Update::Or;
    case AtomicOp::Xor: return Update::Xor;
    case AtomicOp::Exch: return Update::Xchg;
    default: return std::nullopt;
  }
}

// Many virtual machines let no load pass a store whose address is unknown, so addresses are loaded well ahead.
Values update_all(Emitter& e, const ir::Inst& inst, Update update) {
  constexpr unsigned kAhead = 8;
  llvm::Type* word = e.getInt32Ty();
  Value* shared = e.read(e.getPtrTy(), e.block, offsetof(exec::Block, shared));
  const bool is_alike = e.plan.is_uniform[inst.args[2]];
  if (!is_alike) e.store_lanes(inst.args[2], e.scratch(1));
  for (unsigned p = 0; p < e.parts; ++p) {
    Value* offsets = e.CreateAShr(e.CreateShl(e.as_integer(e.part(inst.args[1], p)), 8), 8);
    e.CreateAlignedStore(offsets, e.at(e.scratch(0), int64_t{4} * p * e.lanes), llvm::Align(4), true);
  }
  Values olds(e.parts, llvm::PoisonValue::get(e.vector(word)));
  for (unsigned first = 0; first < kWarpSize; first += kAhead) {
    Values cells;
    for (int64_t lane = first; lane < first + kAhead; ++lane)
      cells.push_back(e.CreateGEP(e.getInt8Ty(), shared, e.CreateLoad(word, e.at(e.scratch(0), 4 * lane), true)));
    for (unsigned lane = first; lane < first + kAhead; ++lane) {
      Value* operand = is_alike ? e.as_integer(e.scalar(inst.args[2])) : e.read(word, e.scratch(1), int64_t{4} * lane);
      Value* old = e.read(word, cells[lane - first]);
      e.CreateStore(llvm::buildAtomicRMWValue(update, e, old, operand), cells[lane - first]);
      olds[lane / e.lanes] = e.CreateInsertElement(olds[lane / e.lanes], old, lane % e.lanes);
    }
  }
  return olds;
}

}  // namespace

void emit_atomic(Emitter& e, const ir::Inst& inst) {
  const std::optional<Update> update = plain_update(e, inst.attribute.as<ir::Access>());
  Value* lanes = e.active_bits(inst.args[0]);
  e.have_operands(inst);
  e.note_site(inst.site, true);
  Value* is_plain = e.getFalse();
  if (update) {
    Value* bits = e.as_integer(e.part(inst.args[1], 0));
    for (unsigned p = 1; p < e.parts; ++p) bits = e.CreateOr(bits, e.as_integer(e.part(inst.args[1], p)));
    Value* is_aligned = e.CreateNot(e.any(e.CreateIsNotNull(e.CreateAnd(bits, 3))));
    is_plain = e.CreateAnd(e.CreateICmpEQ(lanes, e.getInt32(exec::kAllLanes)), is_aligned);
  }
  const auto call = [&] {
    e.pass_operands(inst, 1);
    e.call(Import::Atomic, {e.warp, e.getInt64(inst.attribute.bits()), lanes, e.scratch(0)});
    return e.load_lanes(e.function.type(inst.result()), e.scratch(3));
  };
  const Values olds = e.either(is_plain, Emitter::Odds::Likely, [&] { return update_all(e, inst, *update); }, call);
  for (unsigned p = 0; p < e.parts; ++p) e.define(inst.result(), p, olds[p]);
}

}  // namespace softwarp::jit
