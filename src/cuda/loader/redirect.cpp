// An auditor of the dynamic loader (rtld-audit(7)), which gives a process one of Softwarp's libraries when it asks for
// NVIDIA's: by name, through DT_RPATH or by an absolute path. A process that does not ask loads none.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "support/drop_ins.hpp"

namespace {

// The length of the start of a file's name that is a drop-in's name with a major version, or else 0.
size_t soname_length(const char* file) {
  for (const std::string_view stem : softwarp::kDropIns) {
    if (std::strncmp(file, stem.data(), stem.size()) != 0 || file[stem.size()] != '.') continue;
    return stem.size() + 1 + std::strspn(file + stem.size() + 1, "0123456789");
  }
  return 0;
}

}  // namespace

unsigned la_version(unsigned version) { return version; }

char* la_objsearch(const char* name, uintptr_t*, unsigned flag) {
  static char path[PATH_MAX];  // the loader holds its lock
  const char* file = basename(name);
  const int length = flag == LA_SER_ORIG ? soname_length(file) : 0;
  Dl_info self;
  if (length == 0 || !dladdr(path, &self)) return const_cast<char*>(name);
  const int folder_length = basename(self.dli_fname) - self.dli_fname;
  std::snprintf(path, sizeof path, "%.*s%.*s", folder_length, self.dli_fname, length, file);
  return access(path, R_OK) == 0 ? path : const_cast<char*>(name);
}
