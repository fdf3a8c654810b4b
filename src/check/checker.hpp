#pragma once

#include <functional>

#include "check/subject.hpp"
#include "exec/observer.hpp"

namespace softwarp::check {

// Calls `run` with an observer that checks a launch, on one thread, and publishes the findings even if it throws.
void check_launch(const Subject& subject, const std::function<void(exec::Observer&)>& run);

}  // namespace softwarp::check
