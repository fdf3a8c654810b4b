// ir/scalar_operations.hpp has the same two corrections for the interpreter, and their reasons.
#include "ir/float_modes.hpp"
#include "ir/rewrite.hpp"
#include "ir/scalar_operations.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

Value unflush(Rewriter& b, Inst inst) {
  const Value result = b.emit_like(inst)[0];
  for (size_t i = 0; i < inst.args.size(); i += 2)
    inst.args[i] = b.op(Op::FAdd, {inst.args[i], inst.args[i]}, FloatMode{});
  const Value doubled = b.emit_like(inst)[0];
  const Value is_least = b.op(Op::Eq, {b.op(Op::FAbs, {doubled}), b.u32(2 * scalar::kLeastNormal)});
  return b.select(is_least, b.op(Op::Sub, {doubled, b.u32(scalar::kLeastNormal)}), result);
}

Value with_gpu_nan(Rewriter& b, const Inst& inst) {
  const auto is_nan = [&](Value x) { return b.op(Op::FCmp, {x, x}, FloatMode{.relations = kUnordered}); };
  const Value result = b.emit_like(inst)[0];
  Value nan = b.u64(scalar::kNewNan);
  for (size_t i = inst.args.size(); i--;) nan = b.select(is_nan(inst.args[i]), inst.args[i], nan);
  const Value quiet = b.op(Op::Or, {nan, b.u64(scalar::kQuietBit)});
  return b.select(is_nan(result), quiet, result);
}

}  // namespace

void correct_floats(Function& function) {
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    if (flushes_rounded(function, inst)) {
      b.replace(inst.result(), unflush(b, inst));
      return true;
    }
    const bool may_make_nan = has(inst.op, kBasic) || inst.op == Op::FSqrt;
    if (!may_make_nan || b.type(inst.result()) != Type::B64) return false;
    b.replace(inst.result(), with_gpu_nan(b, inst));
    return true;
  });
}

}  // namespace softwarp::jit
