#include "lower/linked_modules.hpp"

#include <algorithm>
#include <cstring>

#include "ir/nesting.hpp"
#include "lower/builtins.hpp"
#include "lower/device_runtime.hpp"
#include "lower/nesting_runtime.hpp"
#include "ptx/limits.hpp"

namespace softwarp::lower {
namespace {

ProgramVariable::Kind kind_of(const ptx::Variable& variable) {
  using Kind = ProgramVariable::Kind;
  switch (variable.type) {
    case ptx::Type::Texture: return Kind::Texture;
    case ptx::Type::Surface: return Kind::Surface;
    case ptx::Type::Sampler: return Kind::Sampler;
    default:
      return variable.space == ptx::Space::Const ? Kind::Constant : variable.is_managed ? Kind::Managed : Kind::Global;
  }
}

// A name that other modules see hides one that they do not.
void enter(std::unordered_map<std::string_view, size_t>& names, std::string_view name, ptx::Linkage linkage,
           size_t at) {
  if (!names.try_emplace(name, at).second && linkage != ptx::Linkage::Internal) names[name] = at;
}

}  // namespace

std::vector<Parameter> lay_out_parameters(const ptx::Function& kernel) {
  std::vector<Parameter> parameters;
  uint32_t end = 0;
  for (const ptx::Variable& formal : kernel.signature.parameters) {
    const auto offset = uint32_t(round_up(end, formal.alignment));
    parameters.push_back({formal.name, std::string(info(formal.type).name), offset, uint32_t(formal.bytes)});
    end = offset + formal.bytes;
  }
  return parameters;
}

LinkedModules::LinkedModules(std::vector<Source> sources) : sources_(std::move(sources)) {
  uint64_t function_count = 0;
  const auto add = [&](const ptx::Text& text) {
    ptx::Module& module = modules.emplace_back();
    module.text = text;
    ptx::index_module(module);
    first_functions_.push_back(function_count);
    function_count += module.functions.size();
  };
  for (const Source& source : sources_) add({source.name, source.text, source.on_lapse});
  if (std::ranges::any_of(modules, wants_device_runtime)) add({"device-runtime.ptx", kDeviceRuntime});
  const bool may_nest = std::ranges::any_of(modules, wants_nesting_runtime);
  if (may_nest) add({"nesting-runtime.ptx", nesting_runtime()});
  links = ptx::link(modules);
  for (uint32_t module = 0; module < modules.size(); ++module) {
    add_kernels(module);
    add_variables(module);
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    store_addresses(variable_definitions_[i].module, variable(variable_definitions_[i]), variables[i]);
  }
  if (!may_nest) return;
  std::vector<uint64_t> addresses;
  for (const Definition kernel : kernel_definitions) addresses.push_back(function_address(kernel));
  const auto bytes = std::as_bytes(std::span(addresses));
  variable_names[ir::kKernelAddresses] = variables.size();
  variables.push_back({.name = std::string(ir::kKernelAddresses),
                       .bytes = bytes.size(),
                       .alignment = 8,
                       .initial = {bytes.begin(), bytes.end()}});
}

void LinkedModules::add_kernels(uint32_t module) {
  for (Definition it{module, 0}; it.index < modules[module].functions.size(); ++it.index) {
    const ptx::Function& kernel = function(it);
    if (!kernel.is_kernel || kernel.body.empty() || links.functions[module][it.index] != it) continue;
    enter(kernel_names, kernel.name, kernel.linkage, kernels.size());
    kernel_definitions.push_back(it);
    KernelInfo& info = kernels.emplace_back(KernelInfo{.name = std::string(kernel.name),
                                                       .parameters = lay_out_parameters(kernel),
                                                       .max_threads = kernel.max_threads,
                                                       .target = modules[module].target,
                                                       .max_cluster_blocks = kernel.max_cluster_blocks,
                                                       .needs_cluster = kernel.needs_cluster,
                                                       .grid_counts_clusters = kernel.grid_counts_clusters});
    if (!info.parameters.empty()) info.parameter_bytes = info.parameters.back().offset + info.parameters.back().bytes;
    std::copy_n(kernel.required_block, 3, info.required_block);
    std::copy_n(kernel.required_cluster, 3, info.required_cluster);
    info.limits_registers = kernel.max_registers != 0 || kernel.least_resident_blocks != 0;
  }
}

void LinkedModules::add_variables(uint32_t module) {
  variable_numbers_.emplace_back(modules[module].variables.size());
  const uint64_t bank_start = constant_bank_bytes;
  for (Definition it{module, 0}; it.index < modules[module].variables.size(); ++it.index) {
    ptx::Variable& source = modules[module].variables[it.index];
    const bool is_defined = source.linkage != ptx::Linkage::Extern && links.variables[module][it.index] == it;
    if (!is_defined || (source.space != ptx::Space::Global && source.space != ptx::Space::Const)) continue;
    enter(variable_names, source.name, source.linkage, variables.size());
    variable_numbers_[module][it.index] = uint32_t(variables.size());
    variable_definitions_.push_back(it);
    ProgramVariable& variable = variables.emplace_back(ProgramVariable{.name = source.name,
                                                                       .kind = kind_of(source),
                                                                       .bytes = source.bytes,
                                                                       .alignment = source.alignment,
                                                                       .initial = std::move(source.initial)});
    if (source.space != ptx::Space::Const) continue;
    const uint64_t offset = round_up(constant_bank_bytes, source.alignment);
    if (offset + source.bytes - bank_start > ptx::kMaxConstantBytes) {
      modules[module].text.fail_at(source.place,
                                   fmt::format("constants are past the limit of {} bytes", ptx::kMaxConstantBytes),
                                   Failure::Limit);
    }
    if (offset + source.bytes > ptx::kMaxConstantBytes) {
      modules[module].text.lapse_at(
          source.place,
          fmt::format("the linked modules have over {} bytes of constants together", ptx::kMaxConstantBytes));
    }
    variable.bank_offset = uint32_t(offset);
    constant_bank_bytes = uint32_t(offset + source.bytes);
  }
}

void LinkedModules::store_addresses(uint32_t module, const ptx::Variable& from, ProgramVariable& to) const {
  for (const ptx::InitialAddress& address : from.addresses) {
    uint64_t known = address.addend;
    if (address.symbol.is_function) {
      known += function_address(links.functions[module][address.symbol.index]);
    } else {
      const uint32_t target = variable_number(resolve_variable(module, address.symbol.index, address.place));
      if (address.is_generic || variables[target].kind != ProgramVariable::Kind::Constant) {
        to.relocations.push_back({address.offset, target, int64_t(address.addend), address.first_byte, address.bytes});
        continue;
      }
      known += variables[target].bank_offset;
    }
    known >>= 8 * address.first_byte;
    std::memcpy(&to.initial[address.offset], &known, address.bytes);
  }
}

uint64_t LinkedModules::function_address(Definition which) const {
  // A driver has some functions of its own, such as __cxa_pure_virtual.
  const std::string_view name = function(which).name;
  if (function(which).body.empty() && !find_builtin(name) && !name.starts_with("__") && !name.starts_with("cuda"))
    modules[which.module].text.lapse_at(name, ptx::quote(name) + " has its address taken, but no module defines it");
  return 16 * (1 + first_functions_[which.module] + which.index);
}

Definition LinkedModules::resolve_variable(uint32_t module, uint32_t index, std::string_view place) const {
  const Definition definition = links.variables[module][index];
  const ptx::Variable& found = variable(definition);
  if (found.linkage == ptx::Linkage::Extern && found.space != ptx::Space::Shared) {
    modules[module].text.fail_at(place, ptx::quote(found.name) + " is .extern, and no module defines it");
  }
  return definition;
}

std::span<const Definition> LinkedModules::address_taken() const {
  const std::lock_guard lock(address_taken_mutex_);
  if (address_taken_) return *address_taken_;
  std::vector<Definition> taken;
  for (uint32_t module = 0; module < modules.size(); ++module) {
    for (const uint32_t index : ptx::address_taken_functions(modules[module])) {
      taken.push_back(links.functions[module][index]);
    }
  }
  std::sort(taken.begin(), taken.end());
  taken.erase(std::unique(taken.begin(), taken.end()), taken.end());
  return address_taken_.emplace(std::move(taken));
}

}  // namespace softwarp::lower
