#include "jit/perf_map.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "support/demangle.hpp"
#include "support/error.hpp"

namespace softwarp::jit {

bool wants_perf_map() { return std::getenv("PERF_BUILDID_DIR") != nullptr; }

void add_to_perf_map(uintptr_t start, uint64_t bytes, const std::string& kernel_name) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return report(fmt::format("cannot write {}, so perf will not name kernels", path));
  dprintf(file, "%lx %lx %s\n", start, bytes, demangle(kernel_name).c_str());
  close(file);
}

}  // namespace softwarp::jit
