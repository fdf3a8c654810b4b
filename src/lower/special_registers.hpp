#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

// In the register's own width.
Value read_special_register(Context& c, const ptx::Operand& operand);

}  // namespace softwarp::lower
