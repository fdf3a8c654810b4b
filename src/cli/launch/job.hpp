#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/launch/arguments.hpp"
#include "cli/launch/driver.hpp"
#include "lower/program.hpp"

namespace softwarp::cli {

using Shape = std::array<unsigned, 3>;

// "128", "16,8" or "16x8". Throws InvalidInput, naming `what`.
Shape parse_shape(const std::string& text, const char* what);

// A launch as the command line gives it.
struct JobRequest {
  std::string file;
  std::optional<size_t> module;
  std::string kernel;
  std::vector<std::string> arguments;
  std::vector<std::string> symbols;
  Shape grid = {1, 1, 1};
  Shape block = {1, 1, 1};
  unsigned shared_bytes = 0;

  // These refer to the request.
  std::vector<Option> options();
};

// A launch that has been checked against its kernel, with its inputs in memory.
struct Job {
  explicit Job(const JobRequest& request);

  JobRequest request;
  std::vector<lower::Source> sources;
  std::string kernel;  // in full
  Arguments arguments;
};

struct JobResult {
  std::vector<std::string> buffers;  // after the first launch
  std::vector<float> milliseconds;   // of the first launch, and of each repeat
};

// Every launch starts from the job's inputs. Throws if the driver fails.
JobResult run_job(const Driver& driver, const Job& job, unsigned repeats);

// Links modules and finds a kernel in them; they stay loaded.
struct LoadedKernel {
  LoadedKernel(const Driver& driver, const std::vector<lower::Source>& sources, const std::string& kernel);

  void* module = nullptr;
  void* function = nullptr;
};

}  // namespace softwarp::cli
