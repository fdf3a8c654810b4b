#pragma once

#include "exec/lanes.hpp"

namespace softwarp::exec {

// The shapes of mma that programs spend their time in, with the general routine's bits. False for any other.
bool mma_by_rows(ir::MmaShape shape, const Lanes* args, Lanes* results);

}  // namespace softwarp::exec
