#include "support/journal.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "support/error.hpp"

namespace softwarp {

namespace fs = std::filesystem;

bool append_to_journal(const std::string& folder, std::string line) {
  static std::mutex mutex;
  const std::string path = fmt::format("{}/{}.jsonl", folder, getpid());
  const std::lock_guard lock(mutex);
  if (std::ofstream(path, std::ios::app) << (line += '\n') << std::flush) return true;
  report(fmt::format("cannot write to {}: {}", path, std::strerror(errno)));
  return false;
}

Journal::Journal() : folder_(fs::absolute(fs::temp_directory_path() / "softwarp-XXXXXX")) {
  if (!mkdtemp(folder_.data())) fail(Failure::InvalidInput, "cannot make {}: {}", folder_, std::strerror(errno));
}

Journal::~Journal() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::vector<std::string> Journal::read_new() {
  for (const auto& entry : fs::directory_iterator(folder_)) read_bytes_.try_emplace(entry.path());
  std::vector<std::string> lines;
  for (auto& [path, offset] : read_bytes_) {
    std::ifstream file(path);
    file.seekg(offset);
    for (std::string line; std::getline(file, line) && !file.eof(); lines.push_back(line)) {
      offset += int64_t(line.size()) + 1;
    }
  }
  return lines;
}

}  // namespace softwarp
