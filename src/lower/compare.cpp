// Comparison and selection.
#include <cmath>

#include "lower/floats.hpp"
#include "lower/integers.hpp"
#include "lower/variable_precision.hpp"

namespace softwarp::lower {
namespace {

using ir::kEqual;
using ir::kGreater;
using ir::kLess;
using ir::kUnordered;

uint8_t relations(const Context& c) {
  return c.choose<uint8_t>({{"eq", kEqual},
                            {"ne", kLess | kGreater},
                            {"lt", kLess},
                            {"le", kLess | kEqual},
                            {"gt", kGreater},
                            {"ge", kGreater | kEqual},
                            {"lo", kLess},
                            {"ls", kLess | kEqual},
                            {"hi", kGreater},
                            {"hs", kGreater | kEqual},
                            {"equ", kUnordered | kEqual},
                            {"neu", kUnordered | kLess | kGreater},
                            {"ltu", kUnordered | kLess},
                            {"leu", kUnordered | kLess | kEqual},
                            {"gtu", kUnordered | kGreater},
                            {"geu", kUnordered | kGreater | kEqual},
                            {"num", kOrdered}},
                           kUnordered);
}

// Compares one element of a with that of b.
Value compare(Context& c, unsigned index) {
  const ptx::Type type = c.operand_type(1);
  if (!ptx::is_float(type)) return compare_integers(c, c.source(1), c.source(2), ptx::is_signed(type));
  const SmallFloat format = format_of(type);
  const auto source = [&](size_t operand) {
    return format == kBinary32 ? c.source(operand) : widen(c, half_element(c, c.source(operand), index), format);
  };
  const bool only_nan_matters = relations(c) == kUnordered || relations(c) == kOrdered;
  const bool either_way = format == kHalf || (only_nan_matters && type != ptx::Type::F64);
  const Floats f(c, either_way ? kEitherWay : ir::FloatMode{.ftz = type == ptx::Type::F32 && flushes(c)});
  return f.holds(source(1), relations(c), source(2));
}

Value combine(Context& c, Value outcome) {
  const auto op = c.choose<std::optional<Op>>({{"and", Op::And}, {"or", Op::Or}, {"xor", Op::Xor}}, std::nullopt);
  if (op.has_value() != (c.operand_count() > 3)) c.invalid("a predicate source goes with .and, .or or .xor");
  return op ? c.op(*op, {outcome, c.source(3)}) : outcome;
}

}  // namespace

Value compare_integers(Context& c, Value a, Value b, bool is_signed) {
  const uint8_t wanted = relations(c);
  if (wanted == kEqual) return c.eq(a, b);
  if (wanted == (kLess | kGreater)) return c.ne(a, b);
  if (wanted & kGreater) std::swap(a, b);
  if (wanted & kEqual) return is_signed ? c.le_s(a, b) : c.le_u(a, b);
  return is_signed ? c.lt_s(a, b) : c.lt_u(a, b);
}

void lower_setp(Context& c) {
  const Value outcome = compare(c, 0);
  const Value first = combine(c, outcome);
  if (c.has_second(0)) c.set_second(0, combine(c, ptx::is_packed(c.ptx_type()) ? compare(c, 1) : c.bit_not(outcome)));
  c.set(0, first);
}

void lower_set(Context& c) {
  const ptx::Type type = c.ptx_type();
  const Type part = ptx::is_packed(c.ptx_type(1)) ? Type::B16 : ir_type(type);
  const Value yes = c.constant(part, ptx::is_float(type) ? format_of(type).one() : ir::all_ones(part));
  c.set(0, from_elements(c, c.ptx_type(1),
                         [&](unsigned index) { return c.select(combine(c, compare(c, index)), yes, c.like(yes, 0)); }));
}

void lower_selp(Context& c) {
  const Value chosen = c.op(Op::Select, {c.source(3), c.source(1), c.source(2)});
  c.set(0, c.ptx_type() == ptx::Type::VF32 ? VariablePrecision(c).cut(chosen) : chosen);
}

void lower_slct(Context& c) {
  const Value sign = c.source(3);
  const Value takes_first = ptx::is_float(c.ptx_type(1))
                                ? Floats(c, {.ftz = flushes(c)}).holds(sign, kGreater | kEqual, 0.0)
                                : c.le_s(c.u32(0), sign);
  c.set(0, c.op(Op::Select, {takes_first, c.source(1), c.source(2)}));
}

void lower_testp(Context& c) {
  const Floats f(c);
  const Value size = f.abs(c.source(1));
  const Value infinity = f.like(size, INFINITY);
  const Value least_normal = f.like(size, c.type(size) == Type::B32 ? 0x1p-126 : 0x1p-1022);
  const Value is_finite = c.lt_u(size, infinity);
  const Value is_subnormal = c.lt_u(c.sub(size, 1), c.sub(least_normal, 1));
  c.set(0, c.choose<Value>({{"infinite", c.eq(size, infinity)},
                            {"number", c.le_u(size, infinity)},
                            {"notanumber", c.lt_u(infinity, size)},
                            {"normal", c.bit_xor(is_finite, is_subnormal)},  // zero too
                            {"subnormal", is_subnormal}},
                           is_finite));
}

}  // namespace softwarp::lower
