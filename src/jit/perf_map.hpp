// perf names code that was made at run time from the file /tmp/perf-PID.map.
#pragma once

#include <cstdint>
#include <string>

namespace softwarp::jit {

// The file outlives the process, so it is written only for a command that perf has started, which it tells by setting
// PERF_BUILDID_DIR.
bool wants_perf_map();

void add_to_perf_map(uintptr_t start, uint64_t bytes, const std::string& kernel_name);

}  // namespace softwarp::jit
