#include "lower/context.hpp"

#include "lower/function_state.hpp"
#include "lower/special_registers.hpp"
#include "ptx/forms.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

constexpr void (*kLowerings[])(Context&) = {
#define FORM(pattern, operands, needs, function) function,
#define UNSUPPORTED(pattern, needs) nullptr,
#define SET(name, words)
#include "ptx/forms.def"
#undef FORM
#undef UNSUPPORTED
#undef SET
};

}  // namespace

Context::Context(FunctionState& state) : Builder(state.function()), state_(state) {}

const Options& Context::options() const { return state_.unit().options(); }
unsigned Context::target() const { return state_.module().target; }

void Context::lower(const ptx::Instruction& instruction) {
  instruction_ = &instruction;
  is_guarded_ = instruction.guard.has_value();
  guard_ = {};
  set_site(state_.unit().add_site(state_.module_number(), instruction));
  const Value predicate = guard();  // read now, since the instruction may set it
  if (options().observed) effect(Op::Note, {predicate}, ir::NoteKind::Instruction);
  kLowerings[instruction.form](*this);
  is_guarded_ = false;
  if (!after_guard_) return;
  if (!is_terminated()) jump(*after_guard_);
  move_to(*std::exchange(after_guard_, std::nullopt));
}

Value Context::guard() {
  if (!is_guarded_) return boolean(true);
  if (guard_.block != block()) guard_ = {block(), read_operand(*instruction_->guard, ptx::Type::Pred)};
  return guard_.value;
}

void Context::branch_on_guard() {
  if (!is_guarded_) return;
  const ir::BlockId taken = function().new_block();
  after_guard_ = function().new_block();
  branch(guard(), taken, *after_guard_);
  move_to(taken);
  is_guarded_ = false;
}

std::optional<ir::Rounding> Context::explicit_rounding() const {
  for (const std::string_view suffix : spelling().suffixes) {
    if (suffix[0] != 'r' || !(suffix.size() == 2 || (suffix.size() == 3 && suffix[2] == 'i'))) continue;
    if (const size_t mode = std::string_view("nzmp").find(suffix[1]); mode < 4) return ir::Rounding(mode);
  }
  return std::nullopt;
}

ir::Space Context::space() const {
  for (const std::string_view suffix : spelling().suffixes) {
    if (suffix == "global") return ir::Space::Global;
    if (suffix.starts_with("shared")) return ir::Space::Shared;
    if (suffix == "local") return ir::Space::Local;
    if (suffix == "const") return ir::Space::Const;
    if (suffix.starts_with("param")) return ir::Space::Param;
  }
  return ir::Space::Generic;
}

ir::Order Context::order(ir::Order otherwise) const {
  using enum ir::Order;
  return choose({{"volatile", Volatile},
                 {"relaxed", Relaxed},
                 {"acquire", Acquire},
                 {"release", Release},
                 {"acq_rel", AcqRel},
                 {"sc", SeqCst}},
                otherwise);
}

ir::Scope Context::scope(ir::Scope otherwise) const {
  using enum ir::Scope;
  return choose({{"cta", Block}, {"cluster", Cluster}, {"gpu", Device}, {"gl", Device}, {"sys", System}}, otherwise);
}

ptx::Type Context::operand_type(size_t index) const {
  return ptx::forms()[instruction_->form].operands[index].type(spelling());
}

const ptx::Operand& Context::elements_of(size_t index) const {
  const ptx::Operand& whole = operand(index);
  return whole.kind == Kind::Pair ? whole.elements[0] : whole.kind == Kind::Address ? whole.elements.back() : whole;
}

size_t Context::length(size_t index) const { return parts_of(elements_of(index)).size(); }

Value Context::source(size_t index) { return read_operand(parts_of(operand(index))[0], operand_type(index)); }
std::vector<Value> Context::sources(size_t index) { return read_all(elements_of(index), operand_type(index)); }
uint64_t Context::immediate(size_t index) const { return operand(index).value.as(operand_type(index)); }

void Context::set(size_t index, Value value) {
  write_operand(parts_of(elements_of(index))[0], operand_type(index), value);
}

void Context::set(size_t index, std::span<const Value> elements) {
  write_all(elements_of(index), operand_type(index), elements);
}

bool Context::has_second(size_t index) const {
  return operand(index).kind == Kind::Pair && operand(index).elements[1].kind != Kind::Sink;
}

void Context::set_second(size_t index, Value value) {
  if (has_second(index)) write_operand(operand(index).elements[1], ptx::Type::Pred, value);
}

Context::Known& Context::known(ir::Variable variable) {
  if (variable >= known_.size()) known_.resize(function().variables.size());
  return known_[variable];
}

Value Context::get(ir::Variable variable) {
  Known& entry = known(variable);
  if (entry.block != block()) entry = {block(), read(variable)};
  return entry.value;
}

void Context::assign(ir::Variable variable, Value value) {
  if (is_guarded_) {
    const Value predicate = guard();
    value = select(predicate, value, get(variable));
  }
  write(variable, value);
  known(variable) = {block(), value};
}

ir::Variable Context::carry_variable() {
  if (!carry_) carry_ = function().new_variable(Type::B1);
  return *carry_;
}

Value Context::carry() { return get(carry_variable()); }
void Context::set_carry(Value value) { assign(carry_variable(), value); }

Value Context::cut(Value value, ptx::Type type) {
  value = resize(value, ir_type(type), is_signed(type));
  if (bits(type) != 8) return value;
  return is_signed(type) ? shr_s(shl(value, 8), 8) : bit_and(value, 0xff);
}

Value Context::read_operand(const ptx::Operand& operand, ptx::Type type) {
  Value value{};
  switch (operand.kind) {
    case Kind::Register:
      value = get(state_.register_variable(operand.index));
      if (operand.has_offset) value = add(value, operand.value.bits);
      break;
    case Kind::Immediate: value = constant(ir_type(type), operand.value.as(type)); break;
    case Kind::Special: value = read_special_register(*this, operand); break;
    case Kind::Function: {
      const LinkedModules& program = state_.unit().program();
      value = u64(program.function_address(program.links.functions[state_.module_number()][operand.index]));
      break;
    }
    default: value = resize(state_.locate(*this, operand).value, Type::B64);
  }
  return operand.inverted ? bit_not(value) : cut(value, type);
}

void Context::write_operand(const ptx::Operand& operand, ptx::Type type, Value value) {
  if (operand.kind == Kind::Sink) return;
  if (operand.kind != Kind::Register) invalid(ptx::quote(operand.text) + " is no register");
  const ir::Variable variable = state_.register_variable(operand.index);
  value = resize(cut(value, type), ir_type(operand.type), is_signed(type));
  assign(variable, value);
  if (operand.type == ptx::Type::B128) assign(ir::Variable(variable + 1), is_signed(type) ? shr_s(value, 63) : u64(0));
}

std::vector<Value> Context::read_all(const ptx::Operand& operand, ptx::Type type) {
  std::vector<Value> values;
  for (const ptx::Operand& part : parts_of(operand)) {
    values.push_back(read_operand(part, type));
    if (type == ptx::Type::B128) values.push_back(get(ir::Variable(state_.register_variable(part.index) + 1)));
  }
  return values;
}

void Context::write_all(const ptx::Operand& operand, ptx::Type type, std::span<const Value> values) {
  const size_t step = type == ptx::Type::B128 ? 2 : 1;
  const size_t count = parts_of(operand).size();
  if (values.size() < step * count) invalid(fmt::format("expected a vector of {}, but found {}", values.size(), count));
  for (const ptx::Operand& part : parts_of(operand)) {
    if (step == 1 || part.kind != Kind::Register) {
      write_operand(part, type, values[0]);
    } else {
      for (const unsigned half : {0, 1})
        assign(ir::Variable(state_.register_variable(part.index) + half), values[half]);
    }
    values = values.subspan(step);
  }
}

Address Context::address(size_t index, ir::Space space) {
  const ptx::Operand& base = operand(index).elements[0];
  Address address{space, {}};
  if (const ptx::Variable* variable = state_.variable(base)) {
    address = state_.locate(*this, base);
    const bool is_in_space = variable->space == ptx::Space::Param ? space == ir::Space::Param : space == address.space;
    if (!is_in_space && (space != ir::Space::Generic || variable->space == ptx::Space::Param)) {
      invalid(index, ptx::quote(base.text) + " is in another state space");
    }
  } else {
    if (base.kind == Kind::Immediate && space != ir::Space::Local) {
      invalid(index, "only a .local address may be a number");
    }
    // A function's own parameters, once their address is taken, are in its frame.
    if (space == ir::Space::Param && !state_.source().is_kernel && !has("param::entry"))
      address.space = ir::Space::Local;
    const bool is_short = address.space == ir::Space::Shared || address.space == ir::Space::Local;
    address.value = read_operand(base, is_short ? ptx::Type::U32 : ptx::Type::U64);
  }
  if (const uint64_t offset = operand(index).value.bits) address.value = add(address.value, offset);
  if (address.space == ir::Space::Const) address.value = add(special(ir::Special::ConstantBank), address.value);
  if (address.space == ir::Space::Param) address.value = add(special(ir::Special::Parameters), address.value);
  return address;
}

Value Context::shared_address(size_t index) {
  const Address at = address(index);
  if (at.space == ir::Space::Shared) return at.value;
  if (at.space != ir::Space::Generic) invalid(index, "the address is not in shared memory");
  return op(Op::FromGeneric, {at.value}, ir::Access{ir::Space::Shared});
}

Value Context::handle(const ptx::Operand& operand) {
  const ptx::Variable* variable = state_.variable(operand);
  if (variable && info(variable->type).kind != ptx::TypeKind::Opaque) {
    invalid(ptx::quote(operand.text) + " is no texture, surface or sampler");
  }
  const std::optional<uint64_t> parameter = state_.kernel_parameter(operand);
  return parameter ? emit(Op::Param, Type::B64, {}, ir::ParamField{uint32_t(*parameter), 8})
                   : read_operand(operand, ptx::Type::U64);
}

Value Context::texture(size_t index) { return handle(operand(index).elements[0]); }

std::optional<Value> Context::sampler(size_t index) {
  return operand(index).elements.size() == 3 ? std::optional(handle(operand(index).elements[1])) : std::nullopt;
}

std::vector<Value> Context::routine(ir::RoutineId id, std::span<const Type> results, std::vector<Value> args,
                                    uint32_t variant) {
  args.insert(args.begin(), guard());
  return emit(Op::Routine, results, std::move(args), ir::RoutineUse{id, variant});
}

Value Context::routine(ir::RoutineId id, Type result, std::vector<Value> args, uint32_t variant) {
  return routine(id, {&result, 1}, std::move(args), variant)[0];
}

void Context::invalid(std::string_view why) const { invalid(operand_count(), why); }

void Context::invalid(size_t index, std::string_view why) const {
  state_.module().text.fail_at(index < operand_count() ? operand(index).text : instruction_->text,
                               fmt::format("{}: {}", ptx::quote(spelling().text), why));
}

void Context::unsupported(std::string_view what) const {
  state_.module().text.fail_at(instruction_->text,
                               fmt::format("{}: {} is not supported", ptx::quote(spelling().text), what),
                               Failure::Unsupported);
}

}  // namespace softwarp::lower
