// The calls that a capture or a callback forbids, whatever their arguments. Names have no suffix such as _v2.
#pragma once

#include <string_view>

namespace softwarp::device {

// Unless the capture or the calling thread is in relaxed mode.
bool is_forbidden_in_capture(std::string_view call);
bool is_allowed_in_callback(std::string_view call);

}  // namespace softwarp::device
