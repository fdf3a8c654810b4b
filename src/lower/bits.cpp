// Logic, shifts and bit fields.
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

unsigned width(const Context& c) { return ptx::bits(c.ptx_type()); }

// A 32-bit shift, position or length, as the instruction's type.
Value as_count(Context& c, Value count) {
  return c.resize(width(c) < 32 ? c.min_u(count, width(c)) : count, ir_type(c.ptx_type()));
}

// A count that .clamp limits to 32 and .wrap takes modulo 32.
Value limited_count(Context& c, size_t index) {
  return c.has("clamp") ? c.min_u(c.source(index), 32) : c.bit_and(c.source(index), 31);
}

// A bit field's position or length. A GPU ignores the high bits only in the 32-bit forms.
Value field_count(Context& c, size_t index) {
  if (c.is_immediate(index) && c.immediate(index) > 255) {
    c.invalid(index, "a bit field's position and length are at most 255");
  }
  return as_count(c, width(c) == 32 ? c.bit_and(c.source(index), 255) : c.source(index));
}

Value extract(Context& c, Value value, Value position, Value length) {
  if (!ptx::is_signed(c.ptx_type())) return c.bit_and(c.shr_u(value, position), low_bits(c, length));
  const Value above = c.sub(c.like(value, width(c)), c.min_u(c.add(position, length), width(c)));
  const Value extended = c.shr_s(c.shl(value, above), c.add(above, position));
  return c.select(c.eq(length, 0), c.like(value, 0), extended);
}

// The function of `inputs` with this truth table, in which the first input is the most significant.
Value evaluate(Context& c, unsigned table, std::span<const Value> inputs) {
  if (inputs.empty()) return c.u32(table != 0 ? UINT32_MAX : 0);
  const unsigned rows = 1U << (inputs.size() - 1);
  const unsigned always = (1U << rows) - 1;
  const unsigned if_clear = table & always;
  const unsigned if_set = table >> rows & always;
  const auto rest = [&](unsigned part) { return evaluate(c, part, inputs.subspan(1)); };
  if (if_clear == if_set) return rest(if_set);
  if (if_set == always) return c.bit_or(inputs[0], rest(if_clear));
  if (if_set == 0) return c.bit_and(c.bit_not(inputs[0]), rest(if_clear));
  const Value change = c.bit_and(inputs[0], rest(if_clear ^ if_set));
  return c.bit_xor(change, rest(if_clear));
}

Value count_bits(Context& c, Op op, Value value) { return c.resize(c.op(op, {value}), Type::B32); }

}  // namespace

void lower_and(Context& c) { c.set(0, c.op(Op::And, {c.source(1), c.source(2)})); }

void lower_or(Context& c) { c.set(0, c.op(Op::Or, {c.source(1), c.source(2)})); }

void lower_xor(Context& c) { c.set(0, c.op(Op::Xor, {c.source(1), c.source(2)})); }

void lower_not(Context& c) { c.set(0, c.bit_not(c.source(1))); }

void lower_cnot(Context& c) { c.set(0, c.resize(c.eq(c.source(1), 0), ir_type(c.ptx_type()))); }

void lower_lop3(Context& c) {
  const Value inputs[] = {c.source(1), c.source(2), c.source(3)};
  const Value result = evaluate(c, c.immediate(4) & 255, inputs);
  if (c.has("and") || c.has("or")) {
    if (!c.has_second(0)) c.invalid(0, "a predicate destination is needed too, as in d|p");
    c.set_second(0, c.op(c.has("and") ? Op::And : Op::Or, {c.ne(result, 0), c.source(5)}));
  }
  c.set(0, result);
}

void lower_shl(Context& c) { c.set(0, c.op(Op::Shl, {c.source(1), as_count(c, c.source(2))})); }

void lower_shr(Context& c) {
  c.set(0, c.op(ptx::is_signed(c.ptx_type()) ? Op::ShrS : Op::ShrU, {c.source(1), as_count(c, c.source(2))}));
}

void lower_shf(Context& c) {
  const Value count = limited_count(c, 3);
  const Value rest = c.sub(c.u32(32), count);
  const Value low = c.shr_u(c.source(1), c.has("l") ? rest : count);
  c.set(0, c.bit_or(low, c.shl(c.source(2), c.has("l") ? count : rest)));
}

void lower_prmt(Context& c) {
  // Each mode stands for four selectors of the default one, among which the two low bits of c choose.
  const auto selectors = c.choose<uint64_t>({{"f4e", 0x6543'5432'4321'3210},
                                             {"b4e", 0x0123'7012'6701'5670},
                                             {"rc8", 0x3333'2222'1111'0000},
                                             {"ecl", 0x3333'3222'3211'3210},
                                             {"ecr", 0x3210'2210'1110'0000},
                                             {"rc16", 0x3232'1010'3232'1010}},
                                            0);
  Value selector = c.source(3);
  if (selectors != 0) {
    const Value pair = c.select(c.eq(c.bit_and(selector, 2), 0), c.u32(uint32_t(selectors)), c.u32(selectors >> 32));
    selector = field(c, c.shr_u(pair, c.shl(c.bit_and(selector, 1), 4)), 0, 16, false);
  }
  c.set(0, c.op(Op::Prmt, {c.source(1), c.source(2), selector}));
}

void lower_popc(Context& c) { c.set(0, count_bits(c, Op::Popc, c.source(1))); }

void lower_clz(Context& c) { c.set(0, count_bits(c, Op::Clz, c.source(1))); }

void lower_brev(Context& c) { c.set(0, c.op(Op::Brev, {c.source(1)})); }

void lower_bfind(Context& c) {
  Value a = c.source(1);
  if (ptx::is_signed(c.ptx_type())) a = c.bit_xor(a, c.shr_s(a, width(c) - 1));
  const Value zeros = count_bits(c, Op::Clz, a);
  c.set(0, c.has("shiftamt") ? c.select(c.eq(a, 0), c.u32(UINT32_MAX), zeros) : c.sub(c.u32(width(c) - 1), zeros));
}

// Bisects for the longest run of low bits that holds only those to be skipped. A downward search is mirrored.
void lower_fns(Context& c) {
  const Value mask = c.source(1);
  const Value offset = c.source(3);
  const Value downward = c.lt_s(offset, 0);
  const Value mirror = c.select(downward, c.u32(31), c.u32(0));
  const Value reach = c.select(c.eq(offset, 0), c.u32(1), c.u32(UINT32_MAX));
  const Value range = c.shl(reach, c.bit_xor(c.source(2), mirror));
  const Value candidates = c.bit_and(c.select(downward, c.op(Op::Brev, {mask}), mask), range);
  const Value skipped = c.select(downward, c.bit_not(offset), c.max_s(c.sub(offset, 1), 0));
  Value position = c.u32(0);
  for (unsigned step = 16; step > 0; step /= 2) {
    const Value further = c.add(position, step);
    const Value below = c.op(Op::Popc, {c.bit_and(candidates, low_bits(c, further))});
    position = c.select(c.le_u(below, skipped), further, position);
  }
  const Value found = c.lt_u(skipped, c.op(Op::Popc, {candidates}));
  c.set(0, c.select(found, c.bit_xor(position, mirror), c.u32(UINT32_MAX)));
}

void lower_bfe(Context& c) { c.set(0, extract(c, c.source(1), field_count(c, 2), field_count(c, 3))); }

void lower_bfi(Context& c) {
  const Value position = field_count(c, 3);
  const Value mask = c.shl(low_bits(c, field_count(c, 4)), position);
  c.set(0, merge(c, c.source(2), c.shl(c.source(1), position), mask));
}

void lower_bmsk(Context& c) { c.set(0, c.shl(low_bits(c, limited_count(c, 2)), limited_count(c, 1))); }

void lower_szext(Context& c) { c.set(0, extract(c, c.source(1), c.u32(0), limited_count(c, 2))); }

}  // namespace softwarp::lower
