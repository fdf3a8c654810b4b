// Micro-ops run as a chain: each jumps straight to the next, which the processor predicts better than one shared
// switch.
#pragma once

#include <vector>

#include "interp/program.hpp"

namespace softwarp::interp {

FastOp fast_op_of(const ir::Function& function, const ir::Inst& inst);

// Gives each micro-op of a sequence its link.
void link_uops(std::vector<MicroOp>& uops, const Program& program);

Chain chain_for_this_processor();

}  // namespace softwarp::interp
