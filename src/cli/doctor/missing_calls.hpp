#pragma once

#include <string>

#include "cli/doctor/checks.hpp"
#include "image/elf.hpp"

namespace softwarp::cli {

// Lists the functions that a file imports from Softwarp's libraries and that those only refuse.
void check_imports(Checklist& list, const std::string& path, const image::Elf& file);

}  // namespace softwarp::cli
