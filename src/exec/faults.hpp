#pragma once

#include "support/error.hpp"

namespace softwarp::exec {

// Runs body(context). A wild access in it, or a call of abandon(), is thrown from here as an Error, and the frames
// between are dropped without being unwound. Signals from other code go on to the host's own handlers. Calls may nest.
// Seeing that our signal handler comes first takes a lock of the whole process, so a thread that helps another need
// not.
void run_guarded(void (*body)(void*), void* context, bool checks_handler = true);

// Shows this function the wild accesses of other code before the host's handlers see them. If it returns true, the
// access is tried again.
void watch_host_faults(bool (*handle)(uint64_t address, bool is_write));

// For where an exception cannot pass, as compiled code has no unwind tables: record it, leave the catch block, abandon.
void record_fault(const Error& error);
[[noreturn]] void abandon();

// What a kernel is told when Op::Trap fires, or when it is made to stop.
Error fault(Failure failure);

}  // namespace softwarp::exec
