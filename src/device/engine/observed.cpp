#include "device/engine/observed.hpp"

#include "check/checker.hpp"
#include "check/options.hpp"
#include "device/checking.hpp"
#include "interp/interpreter.hpp"
#include "ir/passes/passes.hpp"
#include "profile/profiler.hpp"
#include "support/names.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

ir::Unit lower_observed(const lower::Program& program, size_t index, lower::Options options) {
  options.observed = true;
  ir::Unit unit = program.lower(index, options);
  ir::prepare(unit, true);
  return unit;
}

}  // namespace

bool ObservedKernel::is_wanted(const lower::KernelInfo& kernel) {
  return (check::options().is_on || profile::is_on()) && matches_kernel(settings().kernel, kernel.name);
}

ObservedKernel::ObservedKernel(const lower::Program& program, size_t index, lower::Options options)
    : program_(program), index_(index), prepared_(lower_observed(program, index, options)) {}

void ObservedKernel::run(const exec::Launch& launch) {
  const ir::Unit& unit = prepared_.unit();
  const auto run = [&](exec::Observer& observer) { run_grid(unit, launch, *this, &observer); };
  if (!check::options().is_on) return profile::profile_launch(unit, run);

  check::Subject subject{unit, interp::function_of(current()), launch, checking::device_memory(),
                         program_.kernels()[index_].parameter_bytes};
  for (size_t i = 0; i < program_.variables().size(); ++i) {
    const lower::ProgramVariable& variable = program_.variables()[i];
    const bool is_constant = variable.kind == lower::ProgramVariable::Kind::Constant;
    (is_constant ? subject.constants : subject.globals)
        .push_back({launch.symbols[i], variable.bytes, "variable " + demangle(variable.name)});
  }
  check::check_launch(subject, run);
}

}  // namespace softwarp::device
