// What a GPU refuses but Softwarp can carry out. Any thread may call these, with or without the device's lock.
#pragma once

#include "device/status.hpp"

namespace softwarp::device {

bool is_strict();
// Whether anyone hears of each lapse. If not, a rule that costs time is not worth testing.
bool is_vigilant();

// `rule` tells lapses of one kind from the others.
void tolerate_lapse(CUresult result, std::string_view rule, const std::string& message);

// Under --strict, refuses with the GPU's result. Otherwise it returns, after a finding under `check`, or else a warning
// for the first lapse that has this format. From a stream's work, the refusal becomes the context's fault.
template <typename... Args>
void tolerate(CUresult result, fmt::format_string<Args...> format, Args&&... args) {
  const fmt::string_view rule = format;
  tolerate_lapse(result, {rule.data(), rule.size()}, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace softwarp::device
