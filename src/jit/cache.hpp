// Compiled kernels on disk, a file each, named by a hash of all that decides their code. Files appear whole, by
// renaming, and carry a checksum, so any number of processes may share the folder and a damaged entry is only a miss.
// The cache is never the reason for a failure: what cannot be read or written is left alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace softwarp::jit {

class Cache {
 public:
  static constexpr uint64_t kMaxBytes = uint64_t{1} << 30;

  // softwarp/kernels under XDG_CACHE_HOME or ~/.cache; empty if neither is set.
  static std::string default_folder();

  // The entries used longest ago go when all of them pass `max_bytes`.
  explicit Cache(std::string folder = default_folder(), uint64_t max_bytes = kMaxBytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view object) const;

  struct Usage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };
  Usage usage() const;
  void clear() const { trim(0); }

 private:
  std::string path_of(std::string_view key) const;
  void trim(uint64_t bytes) const;

  std::string folder_;
  uint64_t max_bytes_;
};

}  // namespace softwarp::jit
