#pragma once

#include <functional>

namespace softwarp::device {

// Calls work() on this thread, and on up to `helpers` idle threads of the pool if they come while it is still running.
// Returns when all of those calls have. They must not throw.
void run_with_helpers(unsigned helpers, const std::function<void()>& work);

// Starts a thread that lives as long as it likes, has a large stack, and takes no asynchronous signal.
void start_thread(const char* name, std::function<void()> body);

}  // namespace softwarp::device
