#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

// Settings reach the libraries through the environment, so these all change this process's own.
namespace softwarp::cli {

// Each after those that it needs.
constexpr const char* kDropInLibraries[] = {"libcuda.so.1",      "libcudart.so.13",   "libcudart.so.12",
                                            "libcublasLt.so.13", "libcublasLt.so.12", "libcublas.so.13",
                                            "libcublas.so.12"};

// An option that checks its value and sets the setting's variable. The flag must be one of setting_table()'s.
Option setting_option(std::string_view flag);
// Appends one for each setting but those whose flags are listed.
void add_setting_options(std::vector<Option>& options, std::initializer_list<std::string_view> except = {});

// The folder of the drop-in libraries: lib/softwarp, beside the folder of this executable.
std::string library_folder();

// Empty if it is not there.
std::string find_on_path(const std::string& program);

// Makes the programs that this process starts load Softwarp, and build CUDA code in a form that it can run.
void enter_softwarp_environment();

// Replaces this process with a command. If that fails, it says why and returns the status that a shell would.
int execute(const std::vector<std::string>& command);

}  // namespace softwarp::cli
