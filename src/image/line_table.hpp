#pragma once

#include <string>
#include <vector>

#include "image/bytes.hpp"

namespace softwarp::image {

// A section of DWARF line programs, in the versions up to 4, with the extension for inlined calls that elfutils knows
// as DW_LNE_NVIDIA_inlined_call.
struct LineTable {
  struct Row {
    uint64_t address = 0;
    uint32_t file = 0;  // index into files, where 0 is none
    uint32_t line = 0;
    uint32_t caller = 0;    // the number of a row of this sequence, from 1, or 0
    uint32_t function = 0;  // if it has a caller: an offset into .debug_str
  };
  // Of one function.
  struct Sequence {
    uint64_t position = 0;  // in the section, of its first address, which a relocation fills in
    std::vector<Row> rows;
  };

  // Throws InvalidInput if it is damaged.
  explicit LineTable(Bytes section);

  std::vector<std::string> files{""};
  std::vector<Sequence> sequences;
};

}  // namespace softwarp::image
