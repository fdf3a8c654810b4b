#include "cli/debug/scope.hpp"

#include <algorithm>
#include <cstring>

#include "support/demangle.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using debug::Request;
using debug::Symbol;

Value dim3(debug::Triple numbers) {
  const TypePtr word = builtin_type("unsigned");
  Type type{Type::Kind::Struct, "dim3", sizeof numbers};
  type.members = {{"x", word, 0}, {"y", word, 4}, {"z", word, 8}};
  Value value{.type = std::make_shared<Type>(type), .bytes = Bytes(sizeof numbers)};
  std::memcpy(value.bytes.data(), numbers.data(), sizeof numbers);
  return value;
}

// PTX has no pointers, but most words of 64 bits are.
TypePtr type_of_ptx(const std::string& name) {
  if (name == "u64" || name == "b64") return pointer_to(builtin_type("void"), debug::Space::Generic);
  return builtin_type(name == "b32" ? "s32" : name);
}

Value value_of(const debug::Register& each) {
  const TypePtr type = type_of_ptx(each.type);
  return Value::of_bits(type ? type : builtin_type("u64"), each.bits);
}

Value value_of(const Symbol& symbol) {
  const TypePtr type = type_of_ptx(symbol.type);
  if (type && type->bytes == symbol.bytes) return {type, symbol.place};
  return {array_of(builtin_type("u8"), symbol.bytes), symbol.place};
}

// "tile" for a __shared__ array of that name, wherever it is declared.
std::string source_name(const std::string& symbol) {
  const std::string name = demangle(symbol);
  const size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

}  // namespace

Modules::Module& Modules::of(const Debuggee& debuggee, const debug::Frame& frame) {
  Module& module = modules_[{debuggee.speaker(), frame.module_key, frame.module}];
  if (module.text.empty()) module.text = debuggee.ask({.kind = Request::Kind::Module, .number = frame.module_key}).text;
  return module;
}

const DebugInfo& Modules::debug_info(const Debuggee& debuggee, const debug::Frame& frame) {
  Module& module = of(debuggee, frame);
  try {
    if (!module.debug_info) module.debug_info = std::make_unique<DebugInfo>(frame.module, module.text);
  } catch (const Error& error) {
    report(fmt::format("{}; going on without its variables", error.what()));
    module.debug_info = std::make_unique<DebugInfo>(frame.module, "");
  }
  return *module.debug_info;
}

debug::Triple coordinates_of(uint32_t thread, debug::Triple block_size) {
  return {thread % block_size[0], thread / block_size[0] % block_size[1], thread / block_size[0] / block_size[1]};
}

debug::Reply Scope::ask(Request::Kind kind, const std::string& name) const {
  return debuggee_.ask({.kind = kind, .thread = thread_, .activation = frame().activation, .name = name});
}

const debug::Frame& Scope::frame() const {
  if (frame_) return *frame_;
  const std::vector<debug::Frame> frames = debuggee_.ask({.kind = Request::Kind::Frames, .thread = thread_}).frames;
  if (frame_number_ >= frames.size()) fail(Failure::InvalidInput, "this thread has not come that far");
  is_innermost_ = frame_number_ == 0 || frames[frame_number_ - 1].activation != frames[frame_number_].activation;
  return frame_.emplace(frames[frame_number_]);
}

const std::vector<Variable>& Scope::variables() const {
  if (variables_) return *variables_;
  const debug::Frame& own = frame();
  return variables_.emplace(modules_.debug_info(debuggee_, own).variables(own, is_innermost_));
}

const std::vector<Symbol>& Scope::symbols() const {
  if (!symbols_) symbols_ = ask(Request::Kind::Symbols).symbols;
  return *symbols_;
}

Bytes Scope::read(Place place, uint64_t count) const {
  constexpr uint64_t kMaxBytes = 1 << 20;
  if (count > kMaxBytes) fail(Failure::Limit, "a value may have at most {} bytes", kMaxBytes);
  return debuggee_.ask({.kind = Request::Kind::Read, .thread = thread_, .place = place, .number = count}).bytes;
}

std::optional<uint64_t> Scope::register_named(const std::string& name) const {
  const std::vector<debug::Register> found = ask(Request::Kind::Registers, name).registers;
  return found.empty() ? std::nullopt : std::optional(found[0].bits);
}

std::optional<Symbol> Scope::symbol_named(const std::string& name) const {
  const auto found = std::ranges::find(symbols(), name, &Symbol::name);
  return found == symbols().end() ? std::nullopt : std::optional(*found);
}

std::optional<Value> Scope::builtin(const std::string& name) const {
  constexpr uint32_t kWarpSize = 32;
  if (name == "threadIdx" || name == "%tid") return dim3(coordinates_of(thread_.index, event_.block_size));
  if (name == "blockIdx" || name == "%ctaid") return dim3(thread_.block);
  if (name == "blockDim" || name == "%ntid") return dim3(event_.block_size);
  if (name == "gridDim" || name == "%nctaid") return dim3(event_.grid);
  if (name == "warpSize") return Value::of_bits(builtin_type("int"), kWarpSize);
  if (name == "%laneid") return Value::of_bits(builtin_type("int"), thread_.index % kWarpSize);
  if (name == "%warpid") return Value::of_bits(builtin_type("int"), thread_.index / kWarpSize);
  return std::nullopt;
}

Value Scope::look_up(const std::string& name) const {
  if (const std::optional<Value> value = builtin(name)) return *value;
  if (const auto found = std::ranges::find(variables(), name, &Variable::name); found != variables().end())
    return found->value(*this);
  const std::string register_name = name.starts_with('$') ? "%" + name.substr(1) : name;
  if (const auto found = ask(Request::Kind::Registers, register_name).registers; !found.empty())
    return value_of(found[0]);
  for (const auto kind : {Symbol::Kind::Parameter, Symbol::Kind::Shared, Symbol::Kind::Global}) {
    for (const auto& [known, value] : symbols_of(kind)) {
      if (known == name) return value;
    }
  }
  if (const std::optional<Symbol> symbol = symbol_named(name)) return value_of(*symbol);
  if (register_name.starts_with('%'))
    fail(Failure::InvalidInput, "no register {} has been written here", register_name);
  fail(Failure::InvalidInput, "there is no '{}' here{}", name,
       variables().empty() ? "; variables need a build with -G, but see 'info args' and 'info registers'" : "");
}

Scope::Named Scope::variables_of(Variable::Kind kind) const {
  Named named;
  for (const Variable& variable : variables()) {
    if (variable.kind == kind) named.emplace_back(variable.name, variable.value(*this));
  }
  return named;
}

Scope::Named Scope::symbols_of(Symbol::Kind kind) const {
  Named named;
  for (const Symbol& symbol : symbols()) {
    if (symbol.kind != kind) continue;
    named.emplace_back(kind == Symbol::Kind::Parameter ? fmt::format("arg{}", named.size()) : source_name(symbol.name),
                       value_of(symbol));
  }
  return named;
}

Scope::Named Scope::arguments() const {
  const bool is_kernels = frame().activation == 0 && frame().inline_depth == 0;
  return variables().empty() && is_kernels ? symbols_of(Symbol::Kind::Parameter)
                                           : variables_of(Variable::Kind::Argument);
}

Scope::Named Scope::locals() const { return variables_of(Variable::Kind::Local); }

Scope::Named Scope::shared_variables() const {
  Named named = symbols_of(Symbol::Kind::Shared);
  for (auto& [name, value] : named) {
    const Value typed = look_up(name);
    if (typed.place && typed.place->space == debug::Space::Shared) value = typed;
  }
  return named;
}

Scope::Named Scope::registers() const {
  Named named;
  for (const debug::Register& each : ask(Request::Kind::Registers).registers)
    named.emplace_back(each.name, value_of(each));
  return named;
}

}  // namespace softwarp::cli
