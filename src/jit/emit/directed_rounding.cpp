// Binary32 arithmetic that rounds up, down or toward zero, without a change of the processor's mode, which would stall
// it.
#include "ir/float_modes.hpp"
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {
namespace {

using ir::Op;
using ir::Rounding;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

// Rounding down is done as rounding the negation up, which also gives an exact zero its sign.
Value* mirror(Emitter& e, Rounding rounding, Value* x) { return rounding == Rounding::Down ? e.CreateFNeg(x) : x; }

// Moves a mirrored result that was rounded to nearest, if it lies on the wrong side of the exact one.
Value* correct(Emitter& e, Rounding rounding, Value* nearest, Value* is_too_low, Value* is_too_high) {
  Value* bits = e.as_integer(nearest);
  const auto spread = [&](Value* holds) { return e.CreateSExt(holds, bits->getType()); };
  Value* step = rounding == Rounding::Zero ? spread(e.CreateSelect(e.CreateIsNeg(bits), is_too_low, is_too_high))
                                           : e.CreateAnd(spread(is_too_low), e.CreateOr(e.CreateAShr(bits, 31), 1));
  return mirror(e, rounding, e.as_real(e.CreateAdd(bits, step)));
}

// A rounded sum less its larger term is exact. Less the other it may not be, but it never crosses to the wrong side.
Value* add(Emitter& e, Rounding rounding, Value* a, Value* b) {
  Value* x = mirror(e, rounding, a);
  Value* y = mirror(e, rounding, b);
  Value* sum = e.CreateFAdd(x, y);
  const auto exact_is = [&](llvm::CmpInst::Predicate relation) {
    Value* by_x = e.CreateFCmp(relation, x, e.CreateFSub(sum, y));
    return e.CreateOr(by_x, e.CreateFCmp(relation, y, e.CreateFSub(sum, x)));
  };
  Value* is_too_low = exact_is(llvm::CmpInst::FCMP_OGT);
  return correct(e, rounding, sum, is_too_low, exact_is(llvm::CmpInst::FCMP_OLT));
}

}  // namespace

Value* round_directed(Emitter& e, const ir::Inst& inst, const Values& operands) {
  if (e.plan.embeds_rounding(inst)) return e.instruction_set.with_rounding(e, inst.op, ir::rounding(inst), operands);
  return add(e, ir::rounding(inst), operands[0], inst.op == Op::FSub ? e.CreateFNeg(operands[1]) : operands[1]);
}

// A result within half of the addend differs from it exactly, so a second fma has the error's sign, even if it
// underflows.
Values fma_near_addend(Emitter& e, const ir::Inst& inst, llvm::function_ref<Values()> otherwise) {
  const Rounding rounding = ir::rounding(inst);
  const auto fma = [&](Value* a, Value* b, Value* c) {
    return e.CreateIntrinsic(a->getType(), Intrinsic::fma, {a, b, c});
  };
  const auto magnitude = [&](Value* x) { return e.CreateUnaryIntrinsic(Intrinsic::fabs, x); };
  Values results;
  Value* are_near = nullptr;
  for (unsigned p = 0; p < e.parts; ++p) {
    const auto operand = [&](size_t i) { return e.as_real(e.part(inst.args[i], p)); };
    Value* a = mirror(e, rounding, operand(0));
    Value* b = operand(1);
    Value* c = mirror(e, rounding, operand(2));
    Value* nearest = fma(a, b, c);
    Value* added = e.CreateFSub(nearest, c);
    Value* is_too_low = e.CreateIsNeg(e.as_integer(fma(e.CreateFNeg(a), b, added)));
    Value* is_too_high = e.CreateIsNeg(e.as_integer(fma(a, b, e.CreateFSub(c, nearest))));
    results.push_back(e.as_integer(correct(e, rounding, nearest, is_too_low, is_too_high)));
    Value* half = e.CreateFMul(magnitude(c), llvm::ConstantFP::get(c->getType(), 0.5));
    Value* is_near = e.CreateFCmpOLT(magnitude(added), half);
    are_near = p ? e.CreateAnd(are_near, is_near) : is_near;
  }
  return e.either(e.all(are_near), Emitter::Odds::Likely, [&] { return results; }, otherwise);
}

}  // namespace softwarp::jit
