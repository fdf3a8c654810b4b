#pragma once

#include <string>
#include <vector>

#include "cli/debug/debuggee.hpp"

namespace softwarp::cli {

// Runs the script's commands, and then those of standard input unless it `is_batch`. Returns the exit status.
int debug_in_terminal(const Program& program, const std::vector<std::string>& script, bool is_batch);

// Speaks the Debug Adapter Protocol on standard input and output. The editor may name another program.
int debug_for_editor(Program program);

}  // namespace softwarp::cli
