#pragma once

#include "debug/threads.hpp"

namespace softwarp::debug {

// Answers the debugger's question about a launch that stands still. `running` is the warp that was, if any.
Reply answer(const Request& request, const Subject& subject, const Threads& threads, const exec::Warp* running,
             exec::Mask running_lanes);

// A thread's view of memory. Empty if some of the bytes are not there.
std::optional<Bytes> read_memory(const exec::Warp& warp, unsigned lane, Place place, size_t count);

}  // namespace softwarp::debug
