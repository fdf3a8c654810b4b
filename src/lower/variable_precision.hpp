// .vf32: arithmetic in a format that each launch chooses, on values that stay in binary32. See docs/precision.md.
#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

inline bool has_variable_precision(const Context& c, ptx::Type type) {
  return type == ptx::Type::VF32 || (type == ptx::Type::F32 && c.options().variable_precision);
}

// The steps of one instruction, rounded as it says. They select among sequences by the format, which is a constant to
// the JIT, so only the cheapest that is exact remains.
class VariablePrecision {
 public:
  explicit VariablePrecision(Context& c);

  // Cuts any binary32 toward zero to the format.
  Value cut(Value value);
  // Rounds a binary64 to the format.
  Value round(Value value);

  // These take operands that are in the format. The operation is FAdd, FSub, FMul or FDiv.
  Value apply(Op op, Value a, Value b);
  Value square_root(Value a);
  // The one that the opcode names: rsqrt, sin, cos, lg2, ex2 or tanh.
  Value function(Value a);

 private:
  Value apply_in_single(Op op, Value a, Value b);
  Value largest(Type type);
  Value remember(Value value, Value in_format);

  Context& c_;
  Value significand_;
  Value least_;         // the exponent of the least subnormal number
  Value least_normal_;  // and that of the least normal one
  Value limit_;         // 2 to this power is the first number that overflows
};

}  // namespace softwarp::lower
