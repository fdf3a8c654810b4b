#pragma once

#include "device/services.hpp"
#include "exec/nesting.hpp"

namespace softwarp::device {

// Those of the context in which a launch runs, whether the host or a kernel made it.
inline const ContextServices& services_of(const exec::Launch& launch) {
  const auto* nesting = dynamic_cast<const exec::NestingServices*>(launch.services);
  return static_cast<const ContextServices&>(nesting ? nesting->root() : *launch.services);
}

}  // namespace softwarp::device
