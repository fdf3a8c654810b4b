#include "support/host_limits.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace softwarp {
namespace {

namespace fs = std::filesystem;

ContainerLimits limits_with(const std::string& groups, const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("softwarp-limits-" + std::to_string(getpid()));
  const auto write = [&](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const ContainerLimits limits = ContainerLimits::read(root);
  fs::remove_all(root);
  return limits;
}

TEST(ContainerLimits, AreTheTightestOfAGroupAndItsAncestors) {
  const ContainerLimits limits = limits_with("0::/jobs/one", {{"jobs/cpu.max", "250000 100000"},
                                                              {"jobs/memory.max", "max"},
                                                              {"jobs/one/cpu.max", "max 100000"},
                                                              {"jobs/one/memory.max", "1073741824"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory_bytes, 1 << 30);
}

TEST(ContainerLimits, AreFoundInVersionOneWhereAContainersGroupIsMountedAtTheTop) {
  const ContainerLimits limits =
      limits_with("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc", {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                                                                      {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                                                                      {"memory/memory.limit_in_bytes", "4096"}});
  EXPECT_EQ(limits.cores, 1);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(ContainerLimits, AreNoneWithoutAQuota) {
  const ContainerLimits limits =
      limits_with("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.cores, UINT32_MAX);
  EXPECT_EQ(limits.memory_bytes, UINT64_MAX);
}

}  // namespace
}  // namespace softwarp
