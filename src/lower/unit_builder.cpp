#include "lower/unit_builder.hpp"

#include <algorithm>

#include "lower/call_site.hpp"
#include "lower/function_state.hpp"
#include "ptx/limits.hpp"
#include "ptx/special_registers.hpp"

namespace softwarp::lower {

ir::Unit UnitBuilder::build(Definition kernel) {
  const ptx::Function& source = program_.function(kernel);
  for (const Parameter& parameter : lay_out_parameters(source)) parameter_bytes_ = parameter.offset + parameter.bytes;

  // Shared addresses are constants, so every function that may use one is read before any is lowered.
  std::deque<ptx::Body> bodies;
  for (function_number(kernel); bodies.size() < functions_.size();) {
    const Definition function = functions_[bodies.size()];
    const ptx::Body& body =
        bodies.emplace_back(ptx::parse_body(program_.modules[function.module], program_.function(function)));
    for (const ptx::Instruction& instruction : body.instructions) {
      for (const ptx::Operand& operand : instruction.operands) find_uses(function, body, operand);
      note_needs(*instruction.spelling);
      if (instruction.spelling->opcode != "call") continue;
      for (const Definition callee : read_call(program_, function.module, body, instruction).callees) {
        if (!program_.function(callee).body.empty()) function_number(callee);
      }
    }
  }
  lay_out_shared(bodies);
  for (size_t i = 0; i < bodies.size(); ++i) {
    sites_.enter(program_.function(functions_[i]), bodies[i]);
    unit_.functions.push_back(FunctionState(*this, functions_[i], bodies[i]).lower());
  }
  return std::move(unit_);
}

void UnitBuilder::check(Definition function) {
  const ptx::Body body = ptx::parse_body(program_.modules[function.module], program_.function(function));
  sites_.enter(program_.function(function), body);
  FunctionState(*this, function, body).lower();
}

uint32_t UnitBuilder::function_number(Definition function) {
  const auto [entry, is_new] = function_numbers_.try_emplace(function, functions_.size());
  if (is_new) functions_.push_back(function);
  return entry->second;
}

void UnitBuilder::note_needs(const ptx::Spelling& spelling) {
  if (program_.modules[0].target < 90 && program_.modules.size() == 1) return;
  const std::string_view opcode = spelling.opcode;
  shows_ranks_ |= opcode == "mapa" || opcode == "getctarank" || spelling.has("shared::cluster") ||
                  spelling.has("cta_group::2") || spelling.has("mbarrier::complete_tx::bytes");
  uses_swizzles_ |= opcode == "wgmma" || opcode == "tcgen05" || spelling.has("tensor");
}

void UnitBuilder::find_uses(Definition function, const ptx::Body& body, const ptx::Operand& operand) {
  for (const ptx::Operand& element : operand.elements) find_uses(function, body, element);
  if (operand.kind == ptx::Operand::Kind::Special) {
    uses_reserved_shared_ |= ptx::SpecialRegister(operand.index) == ptx::SpecialRegister::Reserved;
  } else if (operand.kind == ptx::Operand::Kind::ModuleVariable) {
    const Definition variable = program_.links.variables[function.module][operand.index];
    if (program_.variable(variable).space == ptx::Space::Shared) shared_addresses_[variable];
  } else if (operand.kind == ptx::Operand::Kind::LocalVariable) {
    if (body.variables[operand.index].space == ptx::Space::Shared) own_shared_addresses_[{function, operand.index}];
  }
}

void UnitBuilder::lay_out_shared(const std::deque<ptx::Body>& bodies) {
  const uint32_t reserved = reserved_shared_bytes();
  if (reserved) unit_.shared_variables.push_back({"reserved for cooperative groups", 0, reserved});
  // Swizzles act on addresses, so a gap must leave those as they were, in all the bits that take part.
  const uint32_t gap = !options_.observed ? 0 : uses_swizzles_ ? 1024 : kObservedGap;
  uint64_t end = reserved;
  uint64_t dynamic_alignment = 16;
  std::vector<uint32_t*> dynamic;
  const auto place = [&](uint32_t module, const ptx::Variable& variable, uint32_t& address) {
    if (variable.linkage == ptx::Linkage::Extern) {
      dynamic_alignment = std::max<uint64_t>(dynamic_alignment, variable.alignment);
      if (options_.symbols) options_.symbols->shared.push_back({variable.name});
      return dynamic.push_back(&address);
    }
    address = uint32_t(round_up(end + (end != 0 ? gap : 0), variable.alignment));
    end = address + variable.bytes;
    if (end > ptx::kMaxSharedBytes) {
      program_.modules[module].text.fail_at(
          variable.place, fmt::format("shared variables are past the limit of {} bytes", ptx::kMaxSharedBytes),
          Failure::Limit);
    }
    unit_.shared_variables.push_back({variable.name, address, uint32_t(variable.bytes)});
  };
  for (auto& [variable, address] : shared_addresses_) place(variable.module, program_.variable(variable), address);
  for (auto& [key, address] : own_shared_addresses_) {
    place(key.first.module, bodies[function_numbers_[key.first]].variables[key.second], address);
  }
  unit_.static_shared_bytes = uint32_t(end) - reserved;
  if (end != 0) end += gap;
  unit_.dynamic_shared_offset = uint32_t(round_up(end, dynamic_alignment));
  for (uint32_t* address : dynamic) *address = unit_.dynamic_shared_offset;
  if (!options_.symbols) return;
  std::vector<ir::NamedRange>& named = options_.symbols->shared;
  for (ir::NamedRange& variable : named) variable.offset = unit_.dynamic_shared_offset;
  named.insert(named.end(), unit_.shared_variables.begin(), unit_.shared_variables.end());
}

uint32_t UnitBuilder::add_site(uint32_t module, const ptx::Instruction& instruction) {
  return sites_.add(program_.modules[module], instruction);
}

}  // namespace softwarp::lower
