#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "cli/files.hpp"
#include "cli/launch/job.hpp"
#include "cli/setting_options.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

struct LaunchRequest {
  JobRequest job;
  DeviceKind device = DeviceKind::Softwarp;
  unsigned repeats = 0;
  std::string folder;
};

// Its first elements and its last.
std::string preview(const Element& element, std::string_view data) {
  constexpr size_t kShown = 8;
  const size_t count = data.size() / element.bytes;
  std::string text;
  for (size_t i = 0; i < count; ++i) {
    if (i == kShown - 1 && count > kShown) {
      text += " ...";
      i = count - 1;
    }
    text += " " + element.format(element.load(data, i));
  }
  return text;
}

void print_times(std::vector<float> times) {
  fmt::print("first launch: {:.3f} ms\n", times[0]);
  times.erase(times.begin());
  if (times.empty()) return;
  std::sort(times.begin(), times.end());
  fmt::print("{}: median {:.3f} ms, least {:.3f} ms, most {:.3f} ms\n", count_of(times.size(), "repeat"),
             times[times.size() / 2], times.front(), times.back());
}

int launch(const LaunchRequest& request) {
  const Job job(request.job);
  const Driver driver(request.device);
  const JobResult result = run_job(driver, job, request.repeats);
  fmt::print("{} on {}\n", demangle(job.kernel), driver.device_name());
  for (size_t i = 0; i < result.buffers.size(); ++i) {
    const Buffer& buffer = job.arguments.buffers[i];
    if (!buffer.named && result.buffers[i] == buffer.array.data) continue;
    fmt::print("{}: {} ={}\n", buffer.name, buffer.array.type(), preview(*buffer.array.element, result.buffers[i]));
    if (request.folder.empty()) continue;
    write_file(fmt::format("{}/{}.npy", request.folder, buffer.name), {npy_header(buffer.array), result.buffers[i]});
  }
  print_times(result.milliseconds);
  return kSuccess;
}

DeviceKind parse_device(const std::string& text) {
  if (text != "cpu" && text != "gpu") fail(Failure::InvalidInput, "--device is '{}', but must be cpu or gpu", text);
  return text == "gpu" ? DeviceKind::Gpu : DeviceKind::Softwarp;
}

}  // namespace

Command launch_command() {
  constexpr unsigned kMostRepeats = 10'000'000;
  const auto request = std::make_shared<LaunchRequest>();
  Command command = {
      .name = "launch",
      .summary = "Run one kernel on arguments from the command line",
      .details =
          std::string(kArgumentHelp) +
          "\n"
          "The outputs are the buffers that have a name or that the kernel changed; the others are called arg0, arg1\n"
          "and so on, by their place.\n"
          "\n"
          "  softwarp launch saxpy.ptx saxpy --grid 4 --block 256 1000 2.5 iota:f32:1000 y=zeros:f32:1000 -o out",
      .options = request->job.options(),
      .run = [request] { return launch(*request); }};
  command.options.insert(
      command.options.end(),
      {{"-o,--output", "DIR", "Write each output into this folder, as NAME.npy", store(request->folder)},
       {"--repeat", "N", "Time this many more launches, each from the same inputs",
        [request](const std::string& text) { request->repeats = parse_count(text, "--repeat", 0, kMostRepeats); }},
       {"--device", "cpu|gpu", "Run on Softwarp, the default, or on NVIDIA's driver",
        [request](const std::string& text) { request->device = parse_device(text); }}});
  add_setting_options(command.options, {"--devices", "--kernel", "--aten"});
  return command;
}

}  // namespace softwarp::cli
