#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/types.hpp"

namespace softwarp::ptx {

// An opcode with its suffixes, such as ld.global.v2.f32. A function's instructions that are spelled alike share one.
struct Spelling {
  std::string text;
  std::string_view opcode;
  std::vector<std::string_view> suffixes;  // without their dots, in the order written
  std::vector<Type> types;                 // those of the suffixes that are types
  unsigned vector_length = 1;              // from .vN or .xN
  std::vector<uint32_t> candidates;        // the forms that it may be, depending on its operands

  bool has(std::string_view suffix) const {
    for (const std::string_view mine : suffixes) {
      if (mine == suffix) return true;
    }
    return false;
  }
};

}  // namespace softwarp::ptx
