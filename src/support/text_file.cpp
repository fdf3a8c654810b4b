#include "support/text_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

namespace softwarp {

std::optional<std::vector<std::string>> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line); lines.push_back(line)) {
    if (lines.empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
  }
  return file.eof() ? std::optional(lines) : std::nullopt;
}

std::vector<std::string> read_source(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 16 << 20) return {};
  return read_lines(path).value_or(std::vector<std::string>());
}

bool is_library_file(std::string_view path) {
  for (const char* part : {"/bin/../", "/include/cccl/", "/lib/clang/", "/site-packages/", "/dist-packages/",
                           "/usr/include/", "/usr/local/cuda"}) {
    if (path.find(part) != std::string_view::npos) return true;
  }
  return false;
}

std::string tidy_line(std::string line) {
  std::replace_if(line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, ' ');
  line.erase(line.find_last_not_of(' ') + 1);
  return line.erase(0, line.find_first_not_of(' '));
}

}  // namespace softwarp
