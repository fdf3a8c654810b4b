#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

// The operation that an instruction's suffixes and type name, as in atom and red.
ir::AtomicOp atomic_op(const Context& c);

}  // namespace softwarp::lower
