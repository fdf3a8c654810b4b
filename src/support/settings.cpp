#include "support/settings.hpp"

namespace softwarp {

Settings read_settings() { return {}; }

const Settings& settings() {
  // Never destroyed, since libraries are called from exit handlers.
  static const Settings& current = *new Settings(read_settings());
  return current;
}

}  // namespace softwarp
