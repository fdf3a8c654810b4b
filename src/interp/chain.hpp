// Steps run as a chain: each jumps straight to the next, which the processor predicts better than one shared switch.
#pragma once

#include <vector>

#include "interp/program.hpp"

namespace softwarp::interp {

Shortcut shortcut_of(const ir::Function& function, const ir::Inst& inst);

// Gives each step of a sequence its link.
void link_steps(std::vector<Step>& steps, const Program& program);

Chain chain_for_this_processor();

}  // namespace softwarp::interp
