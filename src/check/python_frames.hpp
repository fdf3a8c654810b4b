#pragma once

#include "check/host_stack.hpp"

namespace softwarp::check {

// The calling thread's, innermost first, without those of installed packages unless there are no others. Empty if it
// runs no Python, or if it may not wait and another thread might hold Python's lock.
std::vector<Frame> python_frames(bool may_wait, size_t most);

}  // namespace softwarp::check
