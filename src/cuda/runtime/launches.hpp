#pragma once

#include "api.hpp"

namespace softwarp::runtime {

// What a launch returns for a grid or block that no kernel can have. It differs between the runtime's versions.
extern const cudaError_t kBadLaunchShape;

}  // namespace softwarp::runtime
