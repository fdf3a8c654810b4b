#pragma once

#include "exec/warp.hpp"

namespace softwarp::exec {

// Op::Atomic, for lanes in rising order. Each pointer is to a value's lanes; `second` is for Cas alone.
void atomic(const Block& block, ir::Access access, Mask lanes, const void* addresses, const void* first,
            const void* second, void* old);

}  // namespace softwarp::exec
