// The meaning of each lanewise operation, as a function over a warp. The interpreter runs these, the passes fold
// constants with them, and the JIT calls them for what it does not inline.
#pragma once

#include "ir/ir.hpp"

namespace softwarp::ir {

// Each pointer is to 32 values of the operand's width, or to one 32-bit mask, and the result may be an operand.
// Rounding and flushing are the processor's current ones.
using LaneFunction = void (*)(void* result, const void* a, const void* b, const void* c);

// Enough of an instruction to find its function.
struct LaneOperation {
  Op op;
  Type result;
  Type operand;     // the last one's
  uint8_t variant;  // FCmp's relations, Dp4a's signs, or else whether it flushes
};

LaneOperation lane_operation(const Function& function, const Inst& inst);
LaneFunction lane_function(LaneOperation operation);

// Applies a lanewise instruction, in its own floating-point mode, to each row of the operands. A shorter operand
// repeats.
std::vector<uint64_t> evaluate(const Function& function, const Inst& inst,
                               std::span<const std::span<const uint64_t>> operands);

}  // namespace softwarp::ir
