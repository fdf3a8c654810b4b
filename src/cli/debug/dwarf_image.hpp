#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::cli {

// The .debug sections of a PTX module, assembled into an ELF file that a DWARF reader takes. The address of code is its
// line in the PTX, and that of a variable stands for its name.
struct DwarfImage {
  static constexpr uint64_t kFirstSymbol = uint64_t{1} << 48;
  static constexpr unsigned kSymbolShift = 32;  // an offset from the symbol stands below

  std::string elf;  // empty if the module has no .debug_info
  std::vector<std::string> symbols;

  // Throws if a section is malformed.
  static DwarfImage assemble(const std::string& module_name, std::string_view ptx);
};

}  // namespace softwarp::cli
