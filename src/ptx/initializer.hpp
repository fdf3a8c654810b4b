#pragma once

#include "ptx/module.hpp"

namespace softwarp::ptx {

// Reads what follows the = of a declaration into the variable. An array's first dimension is 0 if it is left open.
void parse_initializer(Lexer& lexer, const Module& module, Variable& variable, std::vector<uint64_t> dimensions);

}  // namespace softwarp::ptx
