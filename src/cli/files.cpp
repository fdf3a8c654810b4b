#include "cli/files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "image/bytes.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

struct Closer {
  void operator()(FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int error) {
  fail(Failure::InvalidInput, "cannot {} {}: {}", verb, path, std::strerror(error));
}

}  // namespace

std::string read_file(const std::string& path) {
  const std::unique_ptr<FILE, Closer> file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb")
                                                       : std::fopen(path.c_str(), "rb"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail_to("read", path, errno);
  const auto check_size = [&](uint64_t size) {
    if (size > image::kMaxImageBytes)
      fail(Failure::Limit, "{} is past the limit of {} bytes", path, image::kMaxImageBytes);
  };
  check_size(status.st_size);
  std::string contents;
  contents.reserve(status.st_size);
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, sizeof block, file.get())) {
    check_size(contents.size() + count);
    contents.append(block, count);
  }
  if (std::ferror(file.get()) != 0) fail_to("read", path, errno);
  return contents;
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) fail_to("make the folder", folder, error.value());

  const std::string temporary = folder / fmt::format(".softwarp-{}.partial", getpid());
  unlink(temporary.c_str());
  const std::unique_ptr<FILE, Closer> file(std::fopen(temporary.c_str(), "wbx"));
  if (!file) fail_to("write", path, errno);
  for (const std::string_view part : parts) std::fwrite(part.data(), 1, part.size(), file.get());
  if (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0 ||
      std::rename(temporary.c_str(), path.c_str()) != 0) {
    const int reason = errno;
    unlink(temporary.c_str());
    fail_to("write", path, reason);
  }
}

}  // namespace softwarp::cli
