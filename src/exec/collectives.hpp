#pragma once

#include "exec/lanes.hpp"

namespace softwarp::exec {

// Gives each of `lanes` what a matching, reducing or balloting Sync makes of the values of its members among them.
template <typename T>
void combine(ir::Collective kind, Mask lanes, const uint32_t* members, const T* values, uint32_t* results);

}  // namespace softwarp::exec
