#pragma once

#include "ir/ir.hpp"

namespace softwarp::ir {

// What an instruction needs of the processor's flush mode.
enum class Flushing : uint8_t { Either, On, Off };

inline Flushing flushing(const Function& function, const Inst& inst) {
  if (info(inst.op).attribute != AttributeKind::Float || inst.op == Op::SToF || inst.op == Op::UToF) {
    return Flushing::Either;
  }
  const auto mode = inst.attribute.as<FloatMode>();
  if (mode.ftz_is_optional || (inst.op == Op::FToHalf && mode.rounding <= Rounding::Zero)) return Flushing::Either;
  const bool is_single = function.type(inst.args[0]) == Type::B32 || inst.op == Op::FTrunc;
  return mode.ftz && is_single ? Flushing::On : Flushing::Off;
}

// Whether it flushes a result that may be rounded up to the least normal number. Sums that small are exact.
inline bool flushes_rounded(const Function& function, const Inst& inst) {
  return flushing(function, inst) == Flushing::On &&
         (inst.op == Op::FMul || inst.op == Op::FFma || inst.op == Op::FDiv || inst.op == Op::FTrunc);
}

inline Rounding rounding(const Inst& inst) {
  return info(inst.op).attribute == AttributeKind::Float ? inst.attribute.as<FloatMode>().rounding : Rounding::Nearest;
}

}  // namespace softwarp::ir
