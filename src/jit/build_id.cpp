#include "jit/build_id.hpp"

#include <link.h>

#include <span>

#include "support/error.hpp"

// The linker's name for this file's own ELF header.
extern "C" const Elf64_Ehdr __ehdr_start;

namespace softwarp::jit {
namespace {

std::string find_build_id() {
  const auto* image = reinterpret_cast<const char*>(&__ehdr_start);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(image + __ehdr_start.e_phoff);
  for (const Elf64_Phdr& segment : std::span(segments, __ehdr_start.e_phnum)) {
    const auto padded = [&](size_t bytes) { return (bytes + segment.p_align - 1) / segment.p_align * segment.p_align; };
    for (size_t at = 0; segment.p_type == PT_NOTE && at < segment.p_filesz;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(image + segment.p_vaddr + at);
      const size_t header = padded(sizeof *note + note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID) return {reinterpret_cast<const char*>(note) + header, note->n_descsz};
      at += header + padded(note->n_descsz);
    }
  }
  fail(Failure::Internal, "Softwarp was linked without --build-id");
}

}  // namespace

const std::string& build_id() {
  static const std::string id = find_build_id();
  return id;
}

}  // namespace softwarp::jit
