#pragma once

#include "lower/accumulators.hpp"
#include "lower/context.hpp"

namespace softwarp::lower {

// Lowers any instruction, with the moves of accumulators that go with it.
void lower_between_transfers(Context& c, const ptx::Instruction& instruction, const AccumulatorSteps& steps);

}  // namespace softwarp::lower
