#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "image/search/search.hpp"
#include "lower/program.hpp"

// How the workbench's commands read their FILE.
namespace softwarp::cli {

Option file_operand(std::string& path);
Option module_option(std::optional<size_t>& number);

// The modules in a file, repaired. Damage that was passed over is reported. Throws, with the cause, if there are none.
std::vector<image::FoundModule> search_file(const std::string& path, std::string_view contents);

// A module, or the modules that are to be linked together.
struct Unit {
  size_t number = 0;  // of the first module, counted from 1 as `extract` names them
  std::optional<image::Target> target;
  std::vector<lower::Source> sources;
};

// Reports repairs. A .ptx file that starts as PTX gets none, so that its faults are found and not cut away.
std::vector<Unit> read_units(const std::string& path, std::optional<size_t> only_module);

}  // namespace softwarp::cli
