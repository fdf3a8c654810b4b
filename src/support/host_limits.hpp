// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <filesystem>

namespace softwarp {

// The tightest limits of a process's control groups and their ancestors, in either version of cgroups.
struct ContainerLimits {
  unsigned cores = UINT32_MAX;  // a quota, rounded up
  uint64_t memory_bytes = UINT64_MAX;

  // `root` holds proc and sys.
  static ContainerLimits read(const std::filesystem::path& root = "/");
};

unsigned usable_cores();
uint64_t usable_memory_bytes();

}  // namespace softwarp
