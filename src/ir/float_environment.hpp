#pragma once

#include <xmmintrin.h>

#include "ir/ir.hpp"

namespace softwarp::ir {

// The processor's control word for a rounding and flushing mode, with every exception masked. An x86 flushes just as
// a GPU's .ftz does: results are judged after rounding with an unbounded exponent.
constexpr unsigned control_word(bool flushes, Rounding rounding = Rounding::Nearest) {
  constexpr unsigned kRoundings[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN, _MM_ROUND_UP};
  constexpr unsigned kDenormalsAreZero = 0x40;
  return _MM_MASK_MASK | kRoundings[static_cast<size_t>(rounding)] |
         (flushes ? _MM_FLUSH_ZERO_ON | kDenormalsAreZero : 0);
}

// Sets the control word for as long as it lives.
class FloatEnvironment {
 public:
  explicit FloatEnvironment(unsigned word = control_word(false))
      : saved_(_mm_getcsr()), differs_((saved_ & ~_MM_EXCEPT_MASK) != word) {
    if (differs_) _mm_setcsr(word);
  }
  ~FloatEnvironment() {
    if (differs_) _mm_setcsr(saved_);
  }
  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;

 private:
  unsigned saved_;
  bool differs_;
};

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

inline Rounding rounding(const Inst& inst) {
  return info(inst.op).attribute == AttributeKind::Float ? inst.attribute.as<FloatMode>().rounding : Rounding::Nearest;
}

}  // namespace softwarp::ir
