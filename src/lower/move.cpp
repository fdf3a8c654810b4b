// mov, conversions between state spaces, and the stack.
#include <bit>

#include "lower/cluster.hpp"
#include "lower/function_state.hpp"
#include "lower/passing.hpp"

namespace softwarp::lower {
namespace {

using ir::Space;

bool is_windowed(Space space) { return space == Space::Shared || space == Space::Local; }

// Where constants or the kernel's parameters lie among host addresses.
Value base_of(Context& c, Space space) {
  return c.special(space == Space::Const ? ir::Special::ConstantBank : ir::Special::Parameters);
}

Value is_in(Context& c, Value address, Space space) {
  if (is_windowed(space)) return c.op(Op::InSpace, {address}, ir::Access{space});
  const UnitBuilder& unit = c.state().unit();
  return c.lt_u(c.sub(address, base_of(c, space)),
                space == Space::Const ? unit.program().constant_bank_bytes : unit.parameter_bytes());
}

}  // namespace

void lower_mov(Context& c) { c.set(0, c.sources(1)); }

void lower_mov_parts(Context& c) {
  const auto part_bits = [&](size_t index) { return std::min(bits(c.operand_type(index)), 64U); };
  c.set(0, repack(c, c.sources(1), part_bits(1), part_bits(0)));
}

void lower_cvta(Context& c) {
  Address from{c.space(), {}};
  if (const ptx::Variable* variable = c.state().variable(c.operand(1))) {
    from = c.state().locate(c, c.operand(1));
    if (from.space != c.space() && !(variable->space == ptx::Space::Param && c.space() == Space::Param)) {
      c.invalid(1, ptx::quote(variable->name) + " is in another state space");
    }
  } else {
    from.value = c.source(1);
  }
  if (from.space == Space::Shared) {
    c.set(0, shared_to_generic(c, c.resize(from.value, Type::B32)));
  } else if (from.space == Space::Local) {
    c.set(0, c.op(Op::ToGeneric, {c.resize(from.value, Type::B32)}, ir::Access{from.space}));
  } else {
    c.set(0, from.space == Space::Global ? from.value : c.add(base_of(c, from.space), from.value));
  }
}

void lower_cvta_to(Context& c) {
  const Space space = c.space();
  const Value generic = c.source(1);
  if (space == Space::Shared) {
    c.set(0, generic_to_shared(c, generic));
  } else if (space == Space::Local) {
    c.set(0, c.op(Op::FromGeneric, {generic}, ir::Access{space}));
  } else {
    c.set(0, space == Space::Global ? generic : c.sub(generic, base_of(c, space)));
  }
}

// Parameters count as global too.
void lower_isspacep(Context& c) {
  const Value address = c.resize(c.source(1), Type::B64);
  if (c.has("shared::cluster")) return c.set(0, is_in_cluster(c, address));
  if (c.space() != Space::Global) return c.set(0, is_in(c, address, c.space()));
  Value elsewhere = is_in_cluster(c, address);
  for (const Space space : {Space::Local, Space::Const}) elsewhere = c.bit_or(elsewhere, is_in(c, address, space));
  c.set(0, c.bit_not(elsewhere));
}

void lower_stacksave(Context& c) { c.set(0, c.op(Op::StackSave, {})); }

void lower_stackrestore(Context& c) {
  c.branch_on_guard();
  c.effect(Op::StackRestore, {c.resize(c.source(0), Type::B32)});
}

void lower_alloca(Context& c) {
  constexpr uint64_t kStackAlignment = 16;
  constexpr uint64_t kSurelyTooMuch = 1 << 30;  // keeps the sum below from wrapping around
  const uint64_t alignment = c.operand_count() == 3 ? c.immediate(2) : kStackAlignment;
  if (!std::has_single_bit(alignment)) c.invalid(2, "an alignment is a power of two");
  c.branch_on_guard();
  const auto align = [&](Value value, uint64_t to) { return c.bit_and(c.add(value, to - 1), -to); };
  const Value bytes = c.resize(c.min_u(c.source(1), kSurelyTooMuch), Type::B32);
  const Value start = align(c.op(Op::StackSave, {}), alignment);
  c.effect(Op::StackRestore, {align(c.add(start, bytes), kStackAlignment)});
  c.set(0, start);
}

}  // namespace softwarp::lower
