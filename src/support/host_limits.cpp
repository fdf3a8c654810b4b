#include "support/host_limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace softwarp {
namespace {

namespace fs = std::filesystem;

// A missing file, "max" and -1 all mean that there is no limit, and give 0.
uint64_t next_number(std::istream& file) {
  int64_t number = 0;
  file >> number;
  return std::max<int64_t>(number, 0);
}

uint64_t number_in(const fs::path& path) {
  std::ifstream file(path);
  return next_number(file);
}

void tighten(ContainerLimits& limits, const fs::path& group) {
  std::ifstream cpu(group / "cpu.max");
  const uint64_t quota = cpu.is_open() ? next_number(cpu) : number_in(group / "cpu.cfs_quota_us");
  const uint64_t period = cpu.is_open() ? next_number(cpu) : number_in(group / "cpu.cfs_period_us");
  if (quota && period) limits.cores = std::min<uint64_t>(limits.cores, (quota + period - 1) / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const uint64_t bytes = number_in(group / name)) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
}

const ContainerLimits& own_limits() {
  static const ContainerLimits limits = ContainerLimits::read();
  return limits;
}

}  // namespace

// Each line is "NUMBER:CONTROLLERS:/PATH", with no controllers in version 2. A container may have its own group mounted
// as the top one, which the walk down from the top covers too.
ContainerLimits ContainerLimits::read(const fs::path& root) {
  ContainerLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    if (!controllers.empty() && controllers != "memory" && controllers.find("cpu") == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / controllers;
    tighten(limits, group);
    for (const fs::path& part : fs::path(path).relative_path()) tighten(limits, group /= part);
  }
  return limits;
}

unsigned usable_cores() {
  cpu_set_t cores;
  const unsigned allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::min(allowed, own_limits().cores);
}

uint64_t usable_memory_bytes() {
  return std::min<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), own_limits().memory_bytes);
}

}  // namespace softwarp
