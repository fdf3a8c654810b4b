#pragma once

#include <bit>

#include "exec/routine.hpp"

namespace softwarp::exec {

// For operands that are the same in all lanes that take part.
inline unsigned first_lane(const RoutineCall& call) { return std::countr_zero(call.mask); }

// One of the structs of ir/tensor_cores.hpp.
template <typename T>
T constant_operand(const RoutineCall& call, unsigned index = 0) {
  return ir::Attribute(call.args[index].b64[first_lane(call)]).as<T>();
}

}  // namespace softwarp::exec
