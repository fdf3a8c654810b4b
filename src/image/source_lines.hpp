#pragma once

#include "image/elf.hpp"

namespace softwarp::image {

// The PTX inside a cubin has empty lines where its .loc and .file directives were. This puts them back, as far as the
// cubin's debug information tells, and leaves each instruction on its line. Damaged information is ignored.
void restore_source_lines(const Elf& cubin, std::vector<std::string>& modules);

}  // namespace softwarp::image
