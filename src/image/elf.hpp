#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "image/bytes.hpp"

namespace softwarp::image {

bool is_elf(Bytes bytes);

// A 64-bit little-endian ELF file: a cubin, or a host's program, library or object. It refers to the bytes given.
class Elf {
 public:
  struct Symbol {
    std::string_view name;
    bool defined = false;
    bool is_weak = false;
  };

  // These throw InvalidInput if the file is damaged.
  explicit Elf(Bytes bytes);

  // How many of the bytes given belong to the file.
  uint64_t size() const { return size_; }
  bool is_cubin() const;
  // Of a cubin: 80 for sm_80, or 0 if it does not say.
  unsigned architecture() const;
  // Of a cubin: each kernel's name, and the registers that a thread of it has.
  std::vector<std::pair<std::string_view, uint32_t>> register_counts() const;
  // The contents of the section of this name; empty if there is none.
  Bytes section(std::string_view name) const;
  // From the static and the dynamic table.
  std::vector<Symbol> symbols() const;
  std::vector<std::string_view> needed_libraries() const;
  // The symbols that a section refers to, by their offsets in it.
  std::map<uint64_t, std::string_view> relocations(std::string_view name) const;
  // The modules that ptxas left in a cubin as line information: one for each input of a linked cubin, or none.
  std::vector<std::string> embedded_ptx() const;

 private:
  struct Section {
    uint32_t name = 0;
    uint32_t type = 0;
    uint32_t link = 0;
    Bytes data;
  };

  // The text from an offset in a string table to the table's end.
  std::string_view strings_from(uint32_t table, uint64_t offset) const;
  std::string_view string_at(uint32_t table, uint64_t offset) const;
  // Visits each record of the first section of a type, with the index of its string table.
  template <typename Record, typename Visit>
  void for_each_record(uint32_t section_type, Visit visit) const;

  std::vector<Section> sections_;
  Bytes attributes_;  // a cubin's, for the whole module
  uint32_t names_ = 0;
  uint16_t machine_ = 0;
  uint8_t architecture_ = 0;
  uint64_t size_ = 0;
};

}  // namespace softwarp::image
