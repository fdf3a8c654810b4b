#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

// Settings reach the libraries through the environment, so these options change this process's own.
namespace softwarp::cli {

// An option that checks its value and sets the setting's variable. The flag must be one of setting_table()'s.
Option setting_option(std::string_view flag);
// Appends one for each setting but those whose flags are listed.
void add_setting_options(std::vector<Option>& options, std::initializer_list<std::string_view> except = {});

}  // namespace softwarp::cli
