#include <cstdlib>
#include <filesystem>

#include "cli/child.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/environment.hpp"
#include "cli/launch/job.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/plural.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {
namespace {

// Thread i stores i.
constexpr const char* kProbe = R"(.version 6.0
.target sm_50
.address_size 64
.entry probe(.param .u64 out) {
  .reg .u32 %i;
  .reg .u64 %at;
  mov.u32 %i, %tid.x;
  ld.param.u64 %at, [out];
  mad.wide.u32 %at, %i, 4, %at;
  st.global.u32 [%at], %i;
  ret;
})";

// Returns the device's name.
std::string run_probe(const char* engine) {
  constexpr unsigned kThreads = 64;
  setenv("SOFTWARP_ENGINE", engine, 1);
  const Driver driver(DeviceKind::Softwarp);
  const LoadedKernel kernel(driver, {{"probe.ptx", kProbe}}, "probe");
  unsigned values[kThreads] = {};
  uint64_t address = 0;
  void* parameters[] = {&address};
  void* const none = nullptr;
  driver("cuMemAlloc_v2", &address, sizeof values);
  driver("cuLaunchKernel", kernel.function, 1U, 1U, 1U, kThreads, 1U, 1U, 0U, none, &parameters[0], none);
  driver("cuMemcpyDtoH_v2", &values[0], address, sizeof values);
  for (unsigned i = 0; i < kThreads; ++i) {
    if (values[i] != i) fail(Failure::Internal, "a test kernel gave a wrong result");
  }
  return driver.device_name();
}

}  // namespace

void check_installation(Checklist& list) {
  const Settings current = read_settings();
  const std::string folder = library_folder();
  std::vector<std::string> libraries;
  for (const char* name : kDropInLibraries) {
    if (std::filesystem::exists(folder + "/" + name)) libraries.emplace_back(name);
  }
  list.good(fmt::format("{} has {}", folder, join(libraries, ", ")));
  list.good(fmt::format("{}, as sm_{}, on {}", count_of(current.devices, "device"), current.arch,
                        count_of(current.threads, "thread")));
  for (const char* engine : {"interp", "jit"}) {
    try {
      const std::string device = in_child_process(engine, [&] { return run_probe(engine); });
      list.good(fmt::format("{}: a kernel ran on {}", engine, device));
    } catch (const Error& error) {
      list.problem(error.what());
    }
  }
  if (const std::string nvcc = find_on_path("nvcc"); !nvcc.empty()) {
    list.good(fmt::format("nvcc is {}", nvcc));
  } else {
    list.note("nvcc is not on the path. Building CUDA C++ needs it or clang; running does not");
  }
  if (const std::string python = find_on_path("python3"); !python.empty()) check_python(list, python, &Checklist::note);
}

}  // namespace softwarp::cli
