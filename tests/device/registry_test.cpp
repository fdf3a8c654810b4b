#include "device/memory/registry.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <set>

namespace softwarp::device {
namespace {

TEST(Registry, KeepsRandomAllocationsApart) {
  MemoryRegistry registry;
  std::mt19937 random(1);
  std::map<uint64_t, uint64_t> live;
  for (int step = 0; step < 20'000; ++step) {
    if (live.size() < 200 && random() % 2) {
      const uint64_t bytes = 1 + random() % (2u << random() % 22);
      const uint64_t alignment = 1u << random() % 13;
      const uint64_t address = registry.allocate({bytes}, alignment);
      ASSERT_EQ(address % std::max<uint64_t>(alignment, 512), 0u);
      const auto added = live.emplace(address, address + bytes).first;
      ASSERT_TRUE(added == live.begin() || std::prev(added)->second <= address);
      ASSERT_TRUE(std::next(added) == live.end() || std::next(added)->first >= added->second);
      ASSERT_EQ(registry.find(address + bytes - 1)->address, address);
      ASSERT_FALSE(registry.covers(address, bytes + 1));
    } else if (!live.empty()) {
      const auto freed = std::next(live.begin(), random() % live.size());
      ASSERT_TRUE(registry.free(freed->first));
      live.erase(freed);
    }
  }
  for (const auto& [address, end] : live) registry.free(address);
  EXPECT_EQ(registry.used_bytes(0), 0u);
}

TEST(Registry, RemembersWhatWasFreedAndReusesItOnlyLater) {
  MemoryRegistry registry;
  const uint64_t first = registry.allocate({100});
  registry.free(first);
  EXPECT_FALSE(registry.free(first));
  EXPECT_FALSE(registry.find(first));
  EXPECT_EQ(registry.find_even_if_freed(first + 50)->state, Allocation::State::Freed);
  EXPECT_NE(registry.allocate({100}), first);
  std::set<uint64_t> seen;
  for (int i = 0; i < 10'000; ++i) registry.free(*seen.insert(registry.allocate({100})).first);
  EXPECT_GT(seen.size(), 1000u);
  EXPECT_LT(seen.size(), 2000u);
}

TEST(Registry, UnmapsLargeAllocationsAndTheirSurroundings) {
  MemoryRegistry registry;
  const uint64_t address = registry.allocate({4 << 20});
  registry.allocate({4 << 20});
  if (!is_unmapped(address - (64 << 20))) GTEST_SKIP() << "this host does not take hints for addresses";
  EXPECT_TRUE(is_unmapped(address + (64 << 20)));
  EXPECT_FALSE(is_unmapped(address));
  registry.free(address);
  EXPECT_TRUE(is_unmapped(address));
}

TEST(Registry, CoversAdjoiningMappings) {
  constexpr uint64_t kHalf = uint64_t{2} << 30;
  MemoryRegistry registry;
  EXPECT_TRUE(registry.adopt({.bytes = kHalf, .kind = MemoryKind::Mapping, .address = kHalf}));
  EXPECT_FALSE(registry.adopt({.bytes = 2, .kind = MemoryKind::Registered, .address = kHalf - 1}));
  EXPECT_TRUE(registry.adopt({.bytes = kHalf, .kind = MemoryKind::Mapping, .address = 2 * kHalf}));
  EXPECT_TRUE(registry.covers(kHalf + 1, kHalf));
  registry.free(kHalf);
  EXPECT_FALSE(registry.covers(kHalf + 1, kHalf));
}

}  // namespace
}  // namespace softwarp::device
