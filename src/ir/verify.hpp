#pragma once

#include "ir/ir.hpp"

namespace softwarp::ir {

// Throws Failure::Internal with every fault that it finds, a line each.
void verify(const Function& function);
void verify(const Unit& unit);

}  // namespace softwarp::ir
