#include "lower/function_state.hpp"

#include <algorithm>

#include "lower/cluster.hpp"
#include "lower/observed.hpp"
#include "lower/passing.hpp"
#include "lower/wgmma.hpp"
#include "ptx/limits.hpp"
#include "support/settings.hpp"

namespace softwarp::lower {

using Kind = ptx::Operand::Kind;

FunctionState::FunctionState(UnitBuilder& unit, Definition definition, const ptx::Body& body)
    : unit_(unit), definition_(definition), body_(body), storage_(body.variables.size()) {
  function_.name = source().name;
  if (source().is_kernel) kernel_parameters_ = lay_out_parameters(source());
  for (const ptx::Type type : body.registers) {
    registers_.push_back(function_.new_variable(ir_type(type)));
    if (type == ptx::Type::B128) function_.new_variable(Type::B64);
  }
  place_parameters();
  function_.new_block();
  for (const ptx::Label& label : body.labels) {
    if (label.kind == ptx::Label::Kind::Code && label.is_used) blocks_[label.position];
  }
  for (auto& [position, block] : blocks_) block = function_.new_block();
}

// Those that are only passed, loaded and stored by name need no memory.
void FunctionState::place_parameters() {
  for (const ptx::Instruction& instruction : body_.instructions) {
    const std::string_view opcode = instruction.spelling->opcode;
    const auto escape = [&](const ptx::Operand& operand) {
      if (operand.kind == Kind::LocalVariable) storage_[operand.index].is_in_memory = true;
    };
    for (const ptx::Operand& operand : instruction.operands) {
      escape(operand);
      const bool is_by_name = opcode == "call" || opcode == "ld" || opcode == "st";
      for (const ptx::Operand& element : operand.elements) {
        if (!is_by_name || element.is_indexed_by_register()) escape(element);
      }
    }
  }
  uint64_t total = 0;
  for (size_t i = kernel_parameters_.size(); i < storage_.size(); ++i) {
    const ptx::Variable& variable = body_.variables[i];
    if (variable.space != ptx::Space::Param) continue;
    if (variable.is_unsized()) storage_[i].pointer = function_.new_variable(Type::B32);
    // In memory they count toward the frame's limit, so a short text cannot ask for any number of words.
    total += variable.bytes;
    if (storage_[i].is_in_memory || variable.is_unsized() || total > 4 * source().body.size() + 4096) continue;
    for (const Type type : word_types(variable)) storage_[i].words.push_back(function_.new_variable(type));
  }
}

ir::Function FunctionState::lower() {
  Context c(*this);
  accumulator_plan_ = plan_accumulators(body_, source().is_kernel);
  if (!source().is_kernel) receive_arguments(c);
  std::optional<Annotator> annotator;
  if (unit_.options().observed) annotator.emplace(body_);
  auto label = blocks_.begin();
  for (uint32_t position = 0;; ++position) {
    if (label != blocks_.end() && label->first == position) {
      if (!c.is_terminated()) c.jump(label->second);
      c.move_to((label++)->second);
    }
    if (position == body_.instructions.size()) break;
    if (c.is_terminated()) c.move_to(function_.new_block());
    const ptx::Instruction& instruction = body_.instructions[position];
    if (const AccumulatorSteps* steps = accumulator_steps(instruction)) {
      lower_between_transfers(c, instruction, *steps);
    } else if (annotator) {
      annotator->lower(c, instruction);
    } else if (settings().strict) {
      lower_strictly(c, instruction);
    } else {
      c.lower(instruction);
    }
  }
  if (!c.is_terminated()) leave(c);
  // Observers see an overrun by a single byte.
  if (!unit_.options().observed) function_.frame_bytes = uint32_t(round_up(function_.frame_bytes, 16));
  if (DebugSymbols* const symbols = unit_.options().symbols) symbols->functions.push_back(debug_symbols());
  return std::move(function_);
}

const AccumulatorSteps* FunctionState::accumulator_steps(const ptx::Instruction& instruction) const {
  const auto found = accumulator_plan_.find(&instruction - body_.instructions.data());
  return found == accumulator_plan_.end() ? nullptr : &found->second;
}

DebugSymbols::Function FunctionState::debug_symbols() const {
  DebugSymbols::Function symbols{module().text.content};
  for (const ptx::Type type : body_.registers)
    symbols.registers.insert(symbols.registers.end(), type == ptx::Type::B128 ? 2 : 1, {"", ptx::info(type).name});
  const auto take_name = [&](const ptx::Operand& operand) {
    if (operand.kind == Kind::Register) symbols.registers[registers_[operand.index]].name = operand.text;
  };
  std::ranges::for_each(body_.parameters, take_name);
  for (const ptx::Instruction& instruction : body_.instructions) {
    for (const ptx::Operand& operand : instruction.operands) {
      take_name(operand);
      std::ranges::for_each(operand.elements, take_name);
    }
  }
  for (size_t i = 0; i < storage_.size(); ++i) {
    const ptx::Variable& variable = body_.variables[i];
    if (storage_[i].frame_offset)
      symbols.locals.push_back({variable.name, *storage_[i].frame_offset, uint32_t(variable.bytes)});
  }
  return symbols;
}

void FunctionState::receive_arguments(Context& c) {
  const ptx::Signature& signature = source().signature;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    std::vector<Value> words;
    for (const Type type : word_types(signature.parameters[i])) {
      words.push_back(function_.new_value(type));
      function_.blocks[0].params.push_back(words.back());
    }
    if (signature.parameters[i].is_unsized()) {
      c.assign(*storage_[body_.parameters[i].index].pointer, words[0]);
    } else {
      receive(c, body_.parameters[i], signature.parameters[i], words);
    }
  }
  function_.results = word_types(signature.results);
}

void FunctionState::leave(Context& c) {
  std::vector<Value> words;
  for (size_t i = 0; i < body_.results.size(); ++i) send(c, body_.results[i], source().signature.results[i], words);
  c.effect(source().is_kernel ? Op::Exit : Op::Return, std::move(words));
}

const ptx::Variable* FunctionState::variable(const ptx::Operand& operand) const {
  if (operand.kind == Kind::LocalVariable) return &body_.variables[operand.index];
  return operand.kind == Kind::ModuleVariable ? &module().variables[operand.index] : nullptr;
}

std::optional<uint64_t> FunctionState::kernel_parameter(const ptx::Operand& operand) const {
  if (operand.kind != Kind::LocalVariable || operand.index >= kernel_parameters_.size()) return std::nullopt;
  return kernel_parameters_[operand.index].offset + operand.value.bits;
}

std::span<const ir::Variable> FunctionState::words(const ptx::Operand& operand) const {
  return operand.kind == Kind::LocalVariable ? storage_[operand.index].words : std::span<const ir::Variable>();
}

Address FunctionState::locate(Context& c, const ptx::Operand& operand) {
  const Address address = locate_constant_part(c, operand);
  if (!operand.is_indexed_by_register()) return address;
  // ptxas scales an index in 32 bits, and takes the product to have no sign.
  const Value offset = c.mul(c.read_operand(operand.elements[0], ptx::Type::U32), bytes(variable(operand)->type));
  return {address.space, c.add(address.value, c.resize(offset, c.type(address.value)))};
}

Address FunctionState::locate_constant_part(Context& c, const ptx::Operand& operand) {
  const uint64_t offset = operand.value.bits;
  const auto displaced = [&](Value base) { return offset == 0 ? base : c.add(base, offset); };
  if (const std::optional<uint64_t> at = kernel_parameter(operand)) return {ir::Space::Param, c.u64(*at)};
  const ptx::Variable& declared = *variable(operand);
  if (operand.kind == Kind::LocalVariable) {
    if (declared.space == ptx::Space::Shared) {
      return {ir::Space::Shared,
              own_shared_address(c, c.u32(unit_.shared_address(definition_, operand.index) + offset))};
    }
    Storage& storage = storage_[operand.index];
    if (storage.pointer) return {ir::Space::Local, displaced(c.get(*storage.pointer))};
    if (!storage.frame_offset) storage.frame_offset = reserve(declared);
    return {ir::Space::Local, c.add(c.op(Op::Frame, {}), *storage.frame_offset + offset)};
  }
  const LinkedModules& program = unit_.program();
  const Definition definition = program.resolve_variable(module_number(), operand.index, operand.text);
  if (declared.space == ptx::Space::Shared)
    return {ir::Space::Shared, own_shared_address(c, c.u32(unit_.shared_address(definition) + offset))};
  if (declared.space == ptx::Space::Local) c.unsupported("a .local variable outside a function");
  if (program.variable(definition).has_initial_fields) {
    c.unsupported("a texture, surface or sampler with initial values");
  }
  const uint32_t number = program.variable_number(definition);
  if (declared.space == ptx::Space::Const)
    return {ir::Space::Const, c.u64(program.variables[number].bank_offset + offset)};
  return {ir::Space::Global, displaced(c.op(Op::Symbol, {}, number))};
}

Value FunctionState::allocate(Context& c, const ptx::Variable& variable) {
  return c.add(c.op(Op::Frame, {}), reserve(variable));
}

uint32_t FunctionState::reserve(const ptx::Variable& variable) {
  // Parameters are passed in whole words.
  const uint32_t granule = variable.space == ptx::Space::Param ? 8 : 1;
  const uint32_t alignment = std::max(variable.alignment, granule);
  const uint32_t gap = unit_.options().observed && function_.frame_bytes != 0 ? kObservedGap : 0;
  const uint64_t offset = round_up(function_.frame_bytes + gap, alignment);
  const uint64_t end = offset + round_up(variable.bytes, granule);
  if (std::max<uint64_t>(end, alignment) > ptx::kMaxFrameBytes) {
    module().text.fail_at(variable.place,
                          fmt::format("local variables are past the limit of {} bytes", ptx::kMaxFrameBytes),
                          Failure::Limit);
  }
  function_.frame_bytes = uint32_t(end);
  function_.frame_alignment = std::max(function_.frame_alignment, alignment);
  return uint32_t(offset);
}

}  // namespace softwarp::lower
