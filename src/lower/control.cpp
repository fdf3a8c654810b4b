// Branches, calls and the ways out of a function.
#include "ir/routines.hpp"
#include "lower/builtins.hpp"
#include "lower/call_site.hpp"
#include "lower/function_state.hpp"
#include "lower/passing.hpp"

namespace softwarp::lower {
namespace {

const ptx::Label& label(Context& c, size_t index, ptx::Label::Kind kind, std::string_view what) {
  const ptx::Label& found = c.state().body().labels[c.operand(index).index];
  if (found.kind != kind) c.invalid(index, fmt::format("{} labels no {}", ptx::quote(found.name), what));
  return found;
}

std::string letters(std::span<const ptx::Variable> formals) {
  std::string text;
  for (const Type type : word_types(formals)) text += type == Type::B64 ? 'd' : 'w';
  return text;
}

std::vector<Value> invoke(Context& c, Definition callee, std::vector<Value> args) {
  UnitBuilder& unit = c.state().unit();
  const ptx::Function& function = unit.program().function(callee);
  const ptx::Signature& signature = function.signature;
  if (!function.body.empty()) {
    return c.emit(Op::Call, word_types(signature.results), std::move(args), unit.function_number(callee));
  }
  const Builtin& builtin = *find_builtin(function.name);
  if (builtin.signature != letters(signature.results) + ":" + letters(signature.parameters)) {
    c.invalid("the declaration of " + ptx::quote(function.name) + " is not that of the built-in function");
  }
  return builtin.lower(c, args);
}

void call(Context& c, const CallSite& site, Definition callee) {
  const ptx::Function& function = c.state().unit().program().function(callee);
  const std::vector<ptx::Variable>& parameters = function.signature.parameters;
  const std::vector<ptx::Variable>& results = function.signature.results;
  const bool omits_array = site.arguments.size() + 1 == parameters.size() && parameters.back().is_unsized();
  if (site.arguments.size() + omits_array != parameters.size() || site.results.size() != results.size()) {
    c.invalid(fmt::format("{} has {} parameters and {} results, but the call has {} and {}", ptx::quote(function.name),
                          parameters.size(), results.size(), site.arguments.size(), site.results.size()));
  }
  std::vector<Value> args;
  for (size_t i = 0; i < site.arguments.size(); ++i) send(c, site.arguments[i], parameters[i], args);
  if (omits_array) args.push_back(c.u32(0));
  const std::vector<Value> returned = invoke(c, callee, std::move(args));
  std::span<const Value> rest = returned;
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t count = word_types(results[i]).size();
    receive(c, site.results[i], results[i], rest.first(count));
    rest = rest.subspan(count);
  }
}

}  // namespace

void lower_bra(Context& c) {
  label(c, 0, ptx::Label::Kind::Code, "code");
  const ir::BlockId target = c.state().block_of(c.operand(0).index);
  if (!c.instruction().guard) return c.jump(target);
  const ir::BlockId next = c.function().new_block();
  c.branch(c.guard(), target, next);
  c.move_to(next);
}

void lower_brx(Context& c) {
  std::vector<ir::BlockId> targets;
  for (const uint32_t target : label(c, 1, ptx::Label::Kind::BranchTargets, ".branchtargets").targets) {
    targets.push_back(c.state().block_of(target));
  }
  c.branch_on_guard();
  const Value index = c.source(0);
  c.trap_if(c.le_u(c.u32(uint32_t(targets.size())), index), Failure::InvalidPc);
  const ir::Variable held = c.function().new_variable(Type::B32);
  c.write(held, index);
  c.dispatch(held, targets);
}

void lower_call(Context& c) {
  const LinkedModules& program = c.state().unit().program();
  const CallSite site = read_call(program, c.state().module_number(), c.state().body(), c.instruction());
  c.branch_on_guard();
  if (site.target->kind == ptx::Operand::Kind::Function) return call(c, site, site.callees[0]);

  const ir::BlockId after = c.function().new_block();
  for (const Definition callee : site.callees) {
    const ir::BlockId taken = c.function().new_block();
    const ir::BlockId next = c.function().new_block();
    c.branch(c.eq(c.read_operand(*site.target, ptx::Type::U64), program.function_address(callee)), taken, next);
    c.move_to(taken);
    call(c, site, callee);
    c.jump(after);
    c.move_to(next);
  }
  c.trap_if(c.boolean(true), Failure::InvalidPc);
  c.jump(after);
  c.move_to(after);
}

void lower_ret(Context& c) {
  c.branch_on_guard();
  c.state().leave(c);
}

void lower_exit(Context& c) {
  c.branch_on_guard();
  c.effect(Op::Exit, {});
}

void lower_trap(Context& c) { c.trap_if(c.guard(), Failure::Trap); }

void lower_nanosleep(Context& c) { c.routine(ir::RoutineId::Sleep, std::span<const Type>(), {c.source(0)}); }

}  // namespace softwarp::lower
