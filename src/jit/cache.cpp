#include "jit/cache.hpp"

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/error.hpp"

namespace softwarp::jit {
namespace {

namespace fs = std::filesystem;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// Covers the name too, so that a whole entry under another's name is a miss as well.
std::string checksum(const std::string& path, std::string_view object) {
  return digest(fs::path(path).filename().string() + digest(object));
}

struct Entry {
  fs::file_time_type used;
  uint64_t bytes;
  fs::path path;
};

std::vector<Entry> list_entries(const std::string& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator(); each.increment(error)) {
    std::error_code is_gone;
    Entry entry{each->last_write_time(is_gone), each->file_size(is_gone), each->path()};
    if (!is_gone) entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

std::string Cache::default_folder() {
  const char* base = std::getenv("XDG_CACHE_HOME");
  if (base && *base) return std::string(base) + "/softwarp/kernels";
  const char* home = std::getenv("HOME");
  return home && *home ? std::string(home) + "/.cache/softwarp/kernels" : "";
}

std::string Cache::path_of(std::string_view key) const { return folder_ + "/" + digest(key); }

std::optional<std::string> Cache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string path = path_of(key);
  std::ifstream file(path, std::ios::binary);
  std::string recorded;
  if (!std::getline(file, recorded)) return std::nullopt;
  std::ostringstream rest;
  rest << file.rdbuf();
  std::string object = std::move(rest).str();
  if (recorded != checksum(path, object)) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return object;
}

void Cache::store(std::string_view key, std::string_view object) const {
  if (folder_.empty()) return;
  static std::atomic<uint64_t> stored_bytes = 0;
  const uint64_t earlier = stored_bytes.fetch_add(object.size());
  std::error_code error;
  fs::create_directories(folder_, error);
  const std::string path = path_of(key);
  const std::string draft = fmt::format("{}.{}.{}", path, getpid(), earlier);
  std::ofstream file(draft, std::ios::binary);
  file << checksum(path, object) << '\n' << object;
  file.close();
  if (file) fs::rename(draft, path, error);
  fs::remove(draft, error);
  // Listing the folder takes a while, so it is done about once in each 64th of the limit, by whoever draws the lot.
  const uint64_t lot = XXH3_64bits(key.data(), key.size()) % (max_bytes_ / 64 + 1);
  if (lot < object.size()) trim(max_bytes_ - max_bytes_ / 8);
}

Cache::Usage Cache::usage() const {
  Usage total;
  for (const Entry& entry : list_entries(folder_)) total = {total.entries + 1, total.bytes + entry.bytes};
  return total;
}

void Cache::trim(uint64_t bytes) const {
  std::vector<Entry> entries = list_entries(folder_);
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.used > b.used; });
  uint64_t kept = 0;
  std::error_code ignored;
  for (const Entry& entry : entries) {
    if ((kept += entry.bytes) >= bytes) fs::remove(entry.path, ignored);
  }
}

}  // namespace softwarp::jit
