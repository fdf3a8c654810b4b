#include "lower/program.hpp"

#include <algorithm>

#include "lower/linked_modules.hpp"
#include "lower/unit_builder.hpp"

namespace softwarp::lower {
namespace {

std::optional<size_t> find(const std::unordered_map<std::string_view, size_t>& names, std::string_view name) {
  const auto found = names.find(name);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

struct Program::Linked : LinkedModules {
  using LinkedModules::LinkedModules;
};

Program::Program(std::vector<Source> sources) : linked_(std::make_unique<Linked>(std::move(sources))) {}
Program::~Program() = default;

std::span<const KernelInfo> Program::kernels() const { return linked_->kernels; }
std::optional<size_t> Program::find_kernel(std::string_view name) const { return find(linked_->kernel_names, name); }
std::span<const ProgramVariable> Program::variables() const { return linked_->variables; }
std::optional<size_t> Program::find_variable(std::string_view name) const {
  return find(linked_->variable_names, name);
}
uint32_t Program::constant_bank_bytes() const { return linked_->constant_bank_bytes; }

uint32_t Program::target() const {
  uint32_t target = 0;
  for (const ptx::Module& module : linked_->modules) target = std::max(target, module.target);
  return target;
}

size_t Program::text_bytes() const {
  size_t bytes = 0;
  for (const ptx::Module& module : linked_->modules) bytes += module.text.content.size();
  return bytes;
}

void Program::validate() const {
  for (Definition it; it.module < linked_->modules.size(); ++it.module) {
    for (it.index = 0; it.index < linked_->modules[it.module].functions.size(); ++it.index) {
      try {
        if (!linked_->function(it).body.empty()) UnitBuilder(*linked_, {}).check(it);
      } catch (const Error& error) {
        if (error.failure() != Failure::Unsupported) throw;
      }
    }
  }
}

ir::Unit Program::lower(size_t kernel, const Options& options) const {
  return UnitBuilder(*linked_, options).build(linked_->kernel_definitions.at(kernel));
}

}  // namespace softwarp::lower
