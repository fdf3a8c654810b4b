#pragma once

#include <cstddef>
#include <memory>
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

// The kernels that `pattern` names as a whole, as in matches_kernel(); failing that, those that have it as a part.
std::vector<size_t> match_kernels(const std::vector<std::string>& names, std::string_view pattern);

struct ChosenKernel {
  Unit unit;
  std::shared_ptr<const lower::Program> program;
  size_t index = 0;

  const lower::KernelInfo& info() const { return program->kernels()[index]; }
};

// The one kernel that `pattern` names, from the module that suits the device best. Throws, with the choices, if not
// one.
ChosenKernel choose_kernel(const std::string& path, std::optional<size_t> only_module, std::string_view pattern);

}  // namespace softwarp::cli
