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

// A file that is written under another name, and takes its own only when it is whole.
class Output {
 public:
  explicit Output(const std::string& path) : path_(path) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (is_directory(status)) fail_to("write", path, EISDIR);
    // Renaming would replace a device or a pipe.
    if (is_other(status)) return;
    if (exists(status)) path_ = std::filesystem::canonical(path);
    const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
    error.clear();
    if (!folder.empty()) create_directories(folder, error);
    if (error) fail_to("make the folder", folder, error.value());
    temporary_ = folder / fmt::format(".softwarp-{}.partial", getpid());
    unlink(temporary_.c_str());
    open(temporary_, "wbx");
  }
  Output(const Output&) = delete;
  ~Output() { unlink(temporary_.c_str()); }

  void fill(std::initializer_list<std::string_view> parts) {
    if (!file_) open(path_, "wb");
    for (const std::string_view part : parts) std::fwrite(part.data(), 1, part.size(), file_.get());
    if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0 ||
        (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0)) {
      fail_to("write", path_, errno);
    }
  }

 private:
  void open(const std::string& name, const char* mode) {
    file_.reset(std::fopen(name.c_str(), mode));
    if (!file_) fail_to("write", path_, errno);
  }

  std::string path_;
  std::string temporary_;
  std::unique_ptr<FILE, Closer> file_;
};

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

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) { Output(path).fill(parts); }

void check_writable(const std::string& path) { const Output unfilled(path); }

}  // namespace softwarp::cli
