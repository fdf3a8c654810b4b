// Makes PTX, fatbins and cubins for the tests.
#pragma once

#include <elf.h>
#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

namespace softwarp::image {

inline std::string ptx_for(const std::string& target, const std::string& kernel = "k") {
  return fmt::format(".version 8.0\n.target {}\n.address_size 64\n.visible .entry {}()\n{{\n\tret;\n}}\n", target,
                     kernel);
}

template <typename Field>
void put(std::string& bytes, size_t offset, Field field) {
  if (bytes.size() < offset + sizeof field) bytes.resize(offset + sizeof field);
  std::memcpy(&bytes[offset], &field, sizeof field);
}

constexpr uint16_t kPtx = 1;
constexpr uint16_t kCubin = 2;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
constexpr uint64_t kArchSpecific = 0x100000;

inline std::string entry(uint16_t kind, uint32_t arch, const std::string& contents, uint64_t flags = 0) {
  std::string payload = contents;
  const bool packed = (flags & (kLz4 | kZstd)) != 0;
  if (packed) {
    payload.resize(contents.size() + 1024);
    payload.resize(flags & kLz4 ? LZ4_compress_default(contents.data(), payload.data(), contents.size(), payload.size())
                                : ZSTD_compress(payload.data(), payload.size(), contents.data(), contents.size(), 1));
  }
  std::string header;
  put(header, 0, kind);
  put(header, 4, uint32_t{64});
  put(header, 16, static_cast<uint32_t>(packed ? payload.size() : 0));
  payload.resize(payload.size() / 8 * 8 + 8);
  put(header, 8, uint64_t{payload.size()});
  put(header, 28, arch);
  put(header, 40, flags | 0x11);
  put(header, 56, uint64_t{packed ? contents.size() : 0});
  return header + payload;
}

inline std::string fatbin(const std::string& entries) {
  std::string header("\x50\xED\x55\xBA\x01\x00\x10\x00", 8);
  put(header, 8, uint64_t{entries.size()});
  return header + entries;
}

// With a section for each module, as ptxas writes them for -lineinfo.
inline std::string cubin(std::vector<std::string> modules) {
  std::string bytes(sizeof(Elf64_Ehdr), '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add = [&](uint32_t type, uint32_t name, const std::string& data) {
    sections.push_back({.sh_name = name, .sh_type = type, .sh_offset = bytes.size(), .sh_size = data.size()});
    bytes += data;
  };
  add(SHT_STRTAB, 0, std::string("\0.nv_debug_ptx_txt.1\0", 21));
  for (std::string& module : modules) {
    for (char& c : module) c = c == '\n' ? '\0' : c;
    add(SHT_PROGBITS, 1, module);
  }
  put(bytes, 0,
      Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                 .e_machine = EM_CUDA,
                 .e_shoff = bytes.size(),
                 .e_shnum = static_cast<uint16_t>(sections.size()),
                 .e_shstrndx = 1});
  for (const Elf64_Shdr& section : sections) put(bytes, bytes.size(), section);
  return bytes;
}

}  // namespace softwarp::image
