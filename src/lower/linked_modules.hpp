#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "lower/program.hpp"
#include "ptx/linker.hpp"
#include "support/round_up.hpp"

namespace softwarp::lower {

using ptx::Definition;

// What a Program knows before any body is parsed.
class LinkedModules {
 public:
  explicit LinkedModules(std::vector<Source> sources);

  const ptx::Function& function(Definition which) const { return modules[which.module].functions[which.index]; }
  const ptx::Variable& variable(Definition which) const { return modules[which.module].variables[which.index]; }
  // What a module's variable is. Throws at `place` if no module defines it.
  Definition resolve_variable(uint32_t module, uint32_t index, std::string_view place) const;
  // Where a definition in global or constant memory stands in `variables`.
  uint32_t variable_number(Definition which) const { return variable_numbers_[which.module][which.index]; }
  // It is small, and even, as C++'s pointers to members require.
  uint64_t function_address(Definition which) const;
  // The functions that a pointer may point to.
  std::span<const Definition> address_taken() const;

  std::deque<ptx::Module> modules;
  ptx::Links links;
  std::vector<KernelInfo> kernels;
  std::vector<Definition> kernel_definitions;
  std::vector<ProgramVariable> variables;
  std::unordered_map<std::string_view, size_t> kernel_names;
  std::unordered_map<std::string_view, size_t> variable_names;
  uint32_t constant_bank_bytes = 0;

 private:
  void add_kernels(uint32_t module);
  void add_variables(uint32_t module);
  void store_addresses(uint32_t module, const ptx::Variable& from, ProgramVariable& to) const;

  std::vector<Source> sources_;
  std::vector<uint64_t> first_functions_;
  std::vector<std::vector<uint32_t>> variable_numbers_;
  std::vector<Definition> variable_definitions_;
  mutable std::mutex address_taken_mutex_;
  mutable std::optional<std::vector<Definition>> address_taken_;
};

// Where a kernel's parameters lie.
std::vector<Parameter> lay_out_parameters(const ptx::Function& kernel);

}  // namespace softwarp::lower
