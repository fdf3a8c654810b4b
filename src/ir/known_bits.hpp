#pragma once

#include <span>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::ir {

// The bits that may be set in an instruction's results, given those of every earlier value.
uint64_t possible_ones(const Function& function, const Inst& inst, std::span<const uint64_t> ones);

// The same for every value of a function whose blocks are in order.
std::vector<uint64_t> possible_ones(const Function& function);

}  // namespace softwarp::ir
