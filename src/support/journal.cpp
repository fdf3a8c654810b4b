#include "support/journal.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "support/error.hpp"

namespace softwarp {

namespace fs = std::filesystem;

namespace {

// Returns a socket that is bound or connected to the one in a folder, or -1.
int open_socket(const std::string& folder, int (*attach)(int, const sockaddr*, socklen_t)) {
  // A socket's address has room for only a short path.
  const int directory = open(folder.c_str(), O_PATH | O_CLOEXEC);
  if (directory < 0) return -1;
  sockaddr_un address{AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/socket", directory);
  const int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool is_attached = opened >= 0 && attach(opened, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(directory);
  if (opened >= 0 && !is_attached) close(opened);
  return is_attached ? opened : -1;
}

}  // namespace

bool deliver_to_journal(const std::string& folder, std::string line) {
  const int connection = open_socket(folder, connect);
  if (connection < 0) return append_to_journal(folder, std::move(line));
  for (std::string_view left = line += '\n'; !left.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(connection, left.data(), left.size(), MSG_NOSIGNAL));
    if (sent < 0) break;
    left.remove_prefix(sent);
  }
  char receipt = 0;
  const bool is_taken = TEMP_FAILURE_RETRY(read(connection, &receipt, 1)) == 1;
  close(connection);
  return is_taken;
}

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
  if (listener_ >= 0) close(listener_);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Journal::listen() {
  listener_ = open_socket(folder_, bind);
  if (listener_ >= 0) ::listen(listener_, SOMAXCONN);
}

void Journal::receive(const std::function<void(const std::string&)>& take) {
  const int connection = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  if (connection < 0) return;
  std::string line;
  char buffer[4096];
  for (ssize_t bytes = 0; !line.ends_with('\n') && (bytes = read(connection, buffer, sizeof buffer)) > 0;) {
    line.append(buffer, bytes);
  }
  if (line.ends_with('\n')) take(line);
  send(connection, "", 1, MSG_NOSIGNAL);
  close(connection);
}

std::vector<std::string> Journal::read_new() {
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.is_regular_file()) read_bytes_.try_emplace(entry.path());
  }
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
