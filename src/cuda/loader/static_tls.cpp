// With an auditor, glibc fixes the room for thread-local variables before it has seen a program's libraries, and fails
// those that need more: ThreadSanitizer takes 768 KiB. No thread can spare that much of its stack unasked, so such a
// process starts again with the room that it needs. None of its code has run by then.
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/drop_ins.hpp"

namespace {

using softwarp::kStaticTlsTunable;

char** arguments;
bool is_starting = true;
size_t needed_bytes = 0;

[[gnu::constructor]] void remember_arguments(int, char** words) { arguments = words; }

size_t tls_bytes(const link_map& library) {
  // The program itself is counted already, and only it may lie elsewhere than its headers say.
  if (library.l_name[0] != '/' || library.l_addr == 0) return 0;
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(library.l_addr);
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(library.l_addr + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  }
  return 0;
}

// The last setting counts.
size_t granted_bytes(const char* tunables) {
  size_t bytes = 512;  // glibc's default
  for (const char* at = tunables; (at = std::strstr(at, kStaticTlsTunable.data()));) {
    at += kStaticTlsTunable.size();
    bytes = std::strtoul(at, nullptr, 0);
  }
  return bytes;
}

void start_again(const char* tunables) {
  char program[PATH_MAX] = {};
  char* raised = nullptr;
  const size_t bytes = needed_bytes + softwarp::kStaticTlsBytes;
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  if (asprintf(&raised, "%s:%s%zu", tunables, kStaticTlsTunable.data(), bytes) < 0) return;
  setenv("GLIBC_TUNABLES", raised, 1);
  execv(program, arguments);
}

}  // namespace

unsigned la_objopen(link_map* library, Lmid_t, uintptr_t*) {
  if (!is_starting) return 0;
  needed_bytes += tls_bytes(*library);
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  if (tunables != nullptr && needed_bytes > granted_bytes(tunables)) start_again(tunables);
  return 0;
}

void la_activity(uintptr_t*, unsigned flag) {
  if (flag == LA_ACT_CONSISTENT) is_starting = false;
}
