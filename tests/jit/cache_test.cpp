#include "jit/cache.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace softwarp::jit {
namespace {

namespace fs = std::filesystem;

class CacheTest : public testing::Test {
 protected:
  ~CacheTest() override { fs::remove_all(folder); }
  fs::path only_entry() const { return fs::directory_iterator(folder)->path(); }

  const std::string folder = testing::TempDir() + "softwarp-cache-" + std::to_string(getpid());
  const std::string object = std::string("code\n\0", 6) + std::string(1000, 'x');
  const Cache cache{folder};
};

TEST_F(CacheTest, FindsWhatWasStoredUntilCleared) {
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.store("key", object);
  EXPECT_EQ(Cache(folder).find("key"), object);
  EXPECT_EQ(cache.find("other key"), std::nullopt);
  EXPECT_EQ(cache.usage().entries, 1);
  cache.clear();
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(CacheTest, ADamagedEntryIsAMissAndIsReplaced) {
  void (*const damages[])(const fs::path&) = {
      [](const fs::path& path) { fs::resize_file(path, 0); },
      [](const fs::path& path) { fs::resize_file(path, 500); },
      [](const fs::path& path) { std::fstream(path).seekp(500).put('y'); },
      [](const fs::path& path) { std::ofstream(path, std::ios::app).put('x'); },
  };
  for (const auto damage : damages) {
    cache.store("key", object);
    ASSERT_EQ(cache.find("key"), object);
    damage(only_entry());
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

TEST_F(CacheTest, AnEntryUnderAnotherNameIsAMiss) {
  cache.store("key", object);
  const fs::path name = only_entry();
  cache.clear();
  cache.store("other key", object);
  fs::rename(only_entry(), name);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(CacheTest, StaysWithinItsSizeAndKeepsWhatIsUsed) {
  constexpr uint64_t kMaxBytes = 10'000;
  const Cache small(folder, kMaxBytes);
  small.store("favourite", object);
  for (int key = 0; key < 40; ++key) {
    // Files' times are coarser than this loop.
    for (const auto& entry : fs::directory_iterator(folder))
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::seconds(10));
    ASSERT_EQ(small.find("favourite"), object);
    small.store(std::to_string(key), object);
    EXPECT_LE(small.usage().bytes, kMaxBytes);
  }
  EXPECT_EQ(small.find("0"), std::nullopt);
  EXPECT_EQ(small.find("39"), object);
}

// Permissions would not stop root, so a file stands in the folder's way.
TEST_F(CacheTest, AFolderThatCannotBeWrittenIsLeftAlone) {
  std::ofstream(folder) << "in the way";
  for (const Cache& blocked : {cache, Cache(folder + "/below"), Cache("")}) {
    blocked.store("key", object);
    EXPECT_EQ(blocked.find("key"), std::nullopt);
    EXPECT_EQ(blocked.usage().entries, 0);
  }
  EXPECT_EQ(fs::file_size(folder), 10);
}

TEST_F(CacheTest, AFullDiskLeavesNothingBehind) {
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  cache.store("key", object);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(cache.usage().entries, 0);
}

}  // namespace
}  // namespace softwarp::jit
