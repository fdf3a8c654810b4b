#pragma once

#include "ir/attributes.hpp"

namespace softwarp::ir {

enum class RoutineId : uint32_t {
#define ROUTINE(name, function, effect) name,
#include "ir/routines.def"
#undef ROUTINE
};

}  // namespace softwarp::ir
