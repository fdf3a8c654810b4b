#include "cli/setting_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "support/settings.hpp"

namespace softwarp::cli {

Option setting_option(std::string_view flag) {
  const std::span<const Setting> table = setting_table();
  const Setting& setting =
      *std::find_if(table.begin(), table.end(), [&](const Setting& row) { return row.flag == flag; });
  return {setting.flag, setting.value, fmt::format("{} [{}]", setting.help, setting.variable),
          [&setting](const std::string& text) {
            Settings checked;
            setting.apply(text, setting.flag, checked);
            setenv(setting.variable, text.c_str(), 1);
          }};
}

void add_setting_options(std::vector<Option>& options, std::initializer_list<std::string_view> except) {
  for (const Setting& setting : setting_table()) {
    if (std::find(except.begin(), except.end(), setting.flag) == except.end())
      options.push_back(setting_option(setting.flag));
  }
}

}  // namespace softwarp::cli
