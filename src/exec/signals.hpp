// Softwarp sees SIGSEGV and SIGBUS first, and leaves the host's own handlers working as if it were not there.
#pragma once

#include <csignal>

namespace softwarp::exec {

// Returns true if the access is to be tried again, and false to pass the signal on. It may also leave by siglongjmp,
// once it has restored the context's signal mask.
using SignalFilter = bool (*)(const siginfo_t& info, ucontext_t& context);

// Hosts install handlers at any time, so call this again before each stretch in which the filter matters.
void put_in_front(SignalFilter filter);

}  // namespace softwarp::exec
