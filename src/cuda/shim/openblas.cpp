#include "shim/openblas.hpp"

#include <dlfcn.h>

#include <map>

#include "shim/work.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace softwarp::shim {
namespace {

void* find(void* library, const char* name) {
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol != nullptr) return symbol;
  throw Refusal{kStatuses.not_initialized,
                fmt::format("Softwarp needs OpenBLAS (libopenblas0 on Debian and Ubuntu): {}", dlerror())};
}

void* open_library() {
  // The wheel has a copy of its own under another name, which this empty library links.
  void* library = dlopen("libsoftwarp_openblas.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  const int threads = reinterpret_cast<int (*)()>(find(library, "openblas_get_num_threads"))();
  const int allowed = static_cast<int>(settings().threads);
  if (threads > allowed) reinterpret_cast<void (*)(int)>(find(library, "openblas_set_num_threads"))(allowed);
  pause_work_during_forks();
  return library;
}

}  // namespace

void* openblas_symbol(const char* name) {
  static void* const library = open_library();
  return find(library, name);
}

void* fortran_symbol(size_t variant, const char* name) {
  thread_local std::map<std::pair<size_t, const char*>, void*> known;
  void*& routine = known[{variant, name}];
  if (routine == nullptr) routine = openblas_symbol(fmt::format("{}{}_", "sdcz"[variant], name).c_str());
  return routine;
}

}  // namespace softwarp::shim
