#pragma once

#include <memory>

#include "exec/code.hpp"

namespace softwarp::interp {

// From a kernel as ir::prepare leaves it. The code tells Block::observer, if there is one, all that happens.
std::unique_ptr<exec::Code> translate(ir::Function kernel);

// The function whose instructions and edges observers of this code see.
const ir::Function& function_of(const exec::Code& code);

}  // namespace softwarp::interp
