#include <cstdio>
#include <exception>

#include "cli/command.hpp"
#include "support/error.hpp"

int main(int argc, char** argv) {
  using namespace softwarp::cli;
  try {
    Tool tool = {"Softwarp is a CUDA device made of the CPU.", SOFTWARP_VERSION};
    tool.commands = {
        run_command(),     check_command(),   profile_command(),        debug_command(),
        doctor_command(),  extract_command(), inspect_command(),        launch_command(),
        compare_command(), cache_command(),   completion_command(tool), manual_command(tool),
    };
    const int status = dispatch(tool, {argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) softwarp::fail(softwarp::Failure::InvalidInput, "cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    softwarp::report("out of memory");
  } catch (const std::exception& error) {
    softwarp::report(error.what());
  }
  return kTrouble;
}
