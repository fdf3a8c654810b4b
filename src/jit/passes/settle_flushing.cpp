#include <algorithm>

#include "ir/float_modes.hpp"
#include "ir/rewrite.hpp"
#include "ir/scalar_operations.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// LLVM would drop such an operation, and its flush with it.
bool may_vanish(const Function& function, const Inst& inst) {
  return inst.op == Op::FExt ||
         (has(inst.op, kBasic) && std::any_of(inst.args.begin(), inst.args.end(), [&](Value arg) {
            const uint64_t magnitude = function.bits(arg) & INT32_MAX;
            return function.is_constant(arg) && (magnitude == 0x3f800000 || (!magnitude && inst.op != Op::FFma));
          }));
}

// A product or quotient just below the least normal number flushes even if it would round up to it as a subnormal.
// Twice that result is normal, and so rounds with all its bits.
Value flush_rounded(Rewriter& b, Inst inst, Value result) {
  if (inst.op != Op::FMul && inst.op != Op::FFma && inst.op != Op::FDiv && inst.op != Op::FTrunc) {
    return b.op(Op::FFlush, {result});
  }
  for (size_t i = 0; i < inst.args.size(); i += 2)
    inst.args[i] = b.op(Op::FAdd, {inst.args[i], inst.args[i]}, FloatMode{});
  const Value is_normal = b.lt_u(b.u32(0x00800000), b.op(Op::FAbs, {result}));
  const Value is_tiny = b.lt_u(b.op(Op::FAbs, {b.emit_like(inst)[0]}), 0x01000000);
  const Value kept = b.select(b.bit_and(is_tiny, b.bit_not(is_normal)), b.bit_and(result, 0x80000000), result);
  return b.op(Op::FFlush, {kept});
}

}  // namespace

bool settle_flushing(Function& function) {
  bool any_on = false;
  bool any_off = false;
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      any_on |= flushing(function, inst) == Flushing::On;
      any_off |= flushing(function, inst) == Flushing::Off;
    }
  }
  if (!any_on) return false;
  rewrite(function, [&](Rewriter& b, Inst& inst) {
    if (flushing(function, inst) != Flushing::On) return false;
    // Flushing keeps the order of numbers, so it can wait until one is chosen.
    const bool only_chooses = inst.op == Op::FMin || inst.op == Op::FMax;
    // LLVM would take a constant as it stands.
    for (Value& arg : inst.args) {
      if (function.is_constant(arg) && b.type(arg) == Type::B32)
        arg = b.u32(scalar::flush(uint32_t(function.bits(arg))));
    }
    if (!only_chooses && (any_off || may_vanish(function, inst))) {
      for (Value& arg : inst.args) arg = b.type(arg) == Type::B32 ? b.op(Op::FFlush, {arg}) : arg;
    }
    if (!any_off && !only_chooses) return false;
    auto mode = inst.attribute.as<FloatMode>();
    mode.ftz = false;
    inst.attribute = mode;
    if (b.type(inst.result()) != Type::B32 || inst.op == Op::FRound || inst.op == Op::FSqrt) return false;
    b.replace(inst.result(), flush_rounded(b, inst, b.emit_like(inst)[0]));
    return true;
  });
  return !any_off;
}

}  // namespace softwarp::jit
