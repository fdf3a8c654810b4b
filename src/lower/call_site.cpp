#include "lower/call_site.hpp"

#include "lower/builtins.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

bool is_callable(const ptx::Function& function) {
  return !function.is_kernel && (!function.body.empty() || find_builtin(function.name));
}

void require_callable(const ptx::Text& text, std::string_view place, const ptx::Function& function) {
  if (is_callable(function)) return;
  const std::string name = ptx::quote(function.name);
  if (function.is_kernel) text.fail_at(place, name + " is a kernel, which cannot be called");
  if (function.name.starts_with("cuda") || function.name.starts_with("__cuda")) {
    text.fail_at(place, name + " is a call of the device runtime that is not supported", Failure::Unsupported);
  }
  text.fail_at(place, name + " is declared, but no module defines it");
}

// From a prototype, a .calltargets or an array of functions.
std::vector<Definition> possible_callees(const LinkedModules& program, uint32_t module, const ptx::Body& body,
                                         const ptx::Operand& hint) {
  const ptx::Label::Kind kind = hint.kind == Kind::Label ? body.labels[hint.index].kind : ptx::Label::Kind::Undefined;
  std::vector<Definition> callees;
  if (kind == ptx::Label::Kind::Prototype) {
    for (const Definition callee : program.address_taken()) {
      const ptx::Function& function = program.function(callee);
      if (is_callable(function) && function.signature.matches(body.labels[hint.index].prototype))
        callees.push_back(callee);
    }
  } else if (kind == ptx::Label::Kind::CallTargets) {
    for (const uint32_t index : body.labels[hint.index].targets)
      callees.push_back(program.links.functions[module][index]);
  } else if (hint.kind == Kind::ModuleVariable) {
    const Definition table = program.resolve_variable(module, hint.index, hint.text);
    for (const ptx::InitialAddress& address : program.variable(table).addresses) {
      if (address.symbol.is_function) callees.push_back(program.links.functions[table.module][address.symbol.index]);
    }
  } else {
    program.modules[module].text.fail_at(hint.text, ptx::quote(hint.text) + " is no prototype or list of functions");
  }
  return callees;
}

}  // namespace

CallSite read_call(const LinkedModules& program, uint32_t module, const ptx::Body& body, const ptx::Instruction& call) {
  const ptx::Text& text = program.modules[module].text;
  std::span<const ptx::Operand> rest = call.operands;
  const auto take = [&](bool wants_list) -> const ptx::Operand* {
    if (rest.empty() || (rest[0].kind == Kind::List) != wants_list) return nullptr;
    return &std::exchange(rest, rest.subspan(1))[0];
  };
  CallSite site;
  if (const ptx::Operand* results = take(true)) site.results = results->elements;
  site.target = take(false);
  if (const ptx::Operand* arguments = take(true)) site.arguments = arguments->elements;
  const bool is_indirect = site.target && site.target->kind == Kind::Register;
  const ptx::Operand* hint = is_indirect ? take(false) : nullptr;
  if (!rest.empty()) text.fail_at(rest[0].text, "a call cannot have " + ptx::quote(rest[0].text) + " here");

  if (site.target && site.target->kind == Kind::Function) {
    site.callees = {program.links.functions[module][site.target->index]};
  } else if (hint && !is_float(site.target->type) && bits(site.target->type) >= 32) {
    site.callees = possible_callees(program, module, body, *hint);
  } else {
    text.fail_at(call.text, "a call needs a function, or an address and then a prototype or list of functions");
  }
  for (const Definition callee : site.callees) require_callable(text, site.target->text, program.function(callee));
  return site;
}

}  // namespace softwarp::lower
