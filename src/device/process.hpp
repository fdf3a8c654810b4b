// The device's place in the host process: its start and end, forks, and what each host thread has of its own.
#pragma once

#include <cuda.h>

#include <memory>
#include <vector>

namespace softwarp::device {

class Stream;

// Nothing else here may be called before this. It takes the device's lock itself.
void initialize();
// False before initialize(), and in a forked child, which has none of its parent's workers.
bool is_initialized();
bool is_forked_child();

// For the very end of the process: gives queued work a moment to finish, and flushes what it has printed.
void finish_at_exit();
bool is_exiting();

struct HostThread {
  std::vector<CUcontext> context_stack;
  std::vector<std::shared_ptr<Stream>> default_streams;  // one for each context that it was used in
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool null_stream_is_per_thread = false;  // during a _ptds or _ptsz call
  bool is_in_callback = false;
};

HostThread& this_thread();

}  // namespace softwarp::device
