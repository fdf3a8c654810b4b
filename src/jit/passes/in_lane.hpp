#pragma once

#include "ir/builder.hpp"

namespace softwarp::jit {

// What a value of any width is in one lane.
inline ir::Value in_lane(ir::Builder& b, ir::Value value, ir::Value lane) {
  using ir::Type;
  const auto word = [&](ir::Value whole) { return b.op(ir::Op::Permute, {b.resize(whole, Type::B32), lane}); };
  if (b.type(value) == Type::B1) return b.ne(word(value), 0U);
  if (b.type(value) != Type::B64) return b.resize(word(value), b.type(value));
  const ir::Value low = b.resize(word(value), Type::B64);
  return b.bit_or(low, b.shl(b.resize(word(b.shr_u(value, 32)), Type::B64), 32));
}

}  // namespace softwarp::jit
