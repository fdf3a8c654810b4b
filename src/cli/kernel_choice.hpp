#pragma once

#include <memory>

#include "cli/input.hpp"

// How the workbench's commands read their KERNEL.
namespace softwarp::cli {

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
