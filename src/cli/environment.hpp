#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

// Settings reach the libraries through the environment, so these all change this process's own.
namespace softwarp::cli {

// Appends an option for each setting but those whose flags are listed. Each checks its value and sets its variable.
void add_setting_options(std::vector<Option>& options, std::initializer_list<std::string_view> except = {});

// The folder of the drop-in libraries: lib/softwarp, beside the folder of this executable.
std::string library_folder();

// Makes the programs that this process starts load Softwarp, and build CUDA code in a form that it can run.
void enter_softwarp_environment();

// Replaces this process with a command. If that fails, it says why and returns the status that a shell would.
int execute(const std::vector<std::string>& command);

}  // namespace softwarp::cli
