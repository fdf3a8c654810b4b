#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace softwarp::image {

// What a module was compiled for.
struct Target {
  unsigned arch = 0;  // 80 for sm_80
  char suffix = 0;    // 'a' for that architecture alone, 'f' for its family

  bool runs_on(unsigned device_arch) const;
  std::string name() const;
  bool operator==(const Target&) const = default;
};

// The target of PTX text, if its first directives are well formed. The parser reports on those that are not.
std::optional<Target> target_of(std::string_view ptx);

}  // namespace softwarp::image
