#pragma once

#include <string>
#include <vector>

// Where Softwarp is installed, and how other programs are started on it.
namespace softwarp::cli {

// Those that are preloaded, each after those that it needs. A process loads the others only if it asks for them.
constexpr const char* kDropInLibraries[] = {"libcuda.so.1", "libcudart.so.13", "libcudart.so.12"};

// The folder of the drop-in libraries: lib/softwarp, beside the folder of this executable.
std::string library_folder();

// Empty if it is not there.
std::string find_on_path(const std::string& program);

// Makes the programs that this process starts load Softwarp, and build CUDA code in a form that it can run.
void enter_softwarp_environment();

// Replaces this process with a command. If that fails, it says why and returns the status that a shell would.
int execute(const std::vector<std::string>& command);

}  // namespace softwarp::cli
