// Video instructions. Their parts are extended to an integer in which no step overflows.
//
// GPUs since Volta emulate the scalar ones, and depart from the PTX ISA in the ways noted here, which Softwarp follows.
#include <algorithm>

#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

bool is_signed(const Context& c, size_t operand) { return ptx::is_signed(c.operand_type(operand)); }

// The first step, for all but vmad.
Value primary(Context& c, Value a, Value b) {
  const auto is = [&](std::string_view name) { return c.opcode().starts_with(name); };
  if (is("vadd")) return c.add(a, b);
  if (is("vsub")) return c.sub(a, b);
  if (is("vmin")) return c.min_s(a, b);
  if (is("vmax")) return c.max_s(a, b);
  if (is("vabsdiff")) return c.max_s(c.sub(a, b), c.sub(b, a));
  if (is("vavrg")) {
    const Value sum = c.add(a, b);
    return c.shr_s(c.select(c.lt_s(sum, 0), sum, c.add(sum, 1)), 1);
  }
  if (is("vset")) return c.resize(compare_integers(c, a, b, true), c.type(a));
  const Value count = c.has("clamp") ? c.min_u(b, 32) : c.bit_and(b, 31);
  return is("vshl") ? c.shl(a, count) : c.shr_s(a, count);
}

struct Part {
  unsigned position = 0;
  unsigned bits = 32;
};

Part selected_part(const Context& c, size_t operand) {
  const std::string_view selector = c.operand(operand).selector;
  if (selector.empty()) return {};
  const unsigned bits = selector[0] == 'b' ? 8 : selector[0] == 'h' ? 16 : 0;
  if (bits == 0 || selector.size() != 2 || unsigned(selector[1] - '0') >= 32 / bits) {
    c.invalid(operand, "the selector must be one of .b0 to .b3, .h0 and .h1");
  }
  return {(selector[1] - '0') * bits, bits};
}

Value scalar_source(Context& c, size_t operand) {
  const auto [position, bits] = selected_part(c, operand);
  return c.resize(field(c, c.source(operand), position, bits, is_signed(c, operand)), Type::B64, is_signed(c, operand));
}

Value third_source(Context& c) {
  if (c.operand_count() < 4) c.invalid("a third source is needed");
  return c.source(3);
}

Value signed_word(Context& c, Value value) { return c.resize(c.resize(value, Type::B32), Type::B64, true); }

bool is_shift(const Context& c) { return c.opcode().starts_with("vsh"); }

bool is_sum(const Context& c) { return c.opcode() == "vadd" || c.opcode() == "vsub"; }

// A GPU clamps a shift's low 34 bits to a whole word, whatever the selector. Otherwise it takes a negative result for a
// large one if the destination is part of a word, and lets an unsigned word wrap around at the top.
Value saturate_scalar(Context& c, Value value, unsigned bits) {
  if (is_shift(c)) return saturate(c, field(c, value, 0, 34, true), 32, is_signed(c, 0));
  if (bits < 32) return c.min_u(value, (1U << (bits - is_signed(c, 0))) - 1);
  return is_signed(c, 0) ? saturate(c, value, 32, true) : c.max_s(value, 0);
}

// A GPU compares 64 bits, having first cut some results to a signed word. In vset, the type of a says how.
Value secondary(Context& c, Value value) {
  const bool compares_signed = is_signed(c, c.opcode() == "vset" ? 1 : 0);
  const Value other = c.resize(third_source(c), Type::B64, compares_signed);
  if (c.has("add")) return c.add(value, other);
  if (is_sum(c) || (is_shift(c) && c.has("sat"))) value = signed_word(c, value);
  if (c.has("min")) return compares_signed ? c.min_s(value, other) : c.min_u(value, other);
  return compares_signed ? c.max_s(value, other) : c.max_u(value, other);
}

// The parts that a SIMD selector names, from the least significant. A destination's is a set, in falling order.
std::vector<unsigned> selected_parts(const Context& c, size_t operand, unsigned count) {
  const std::string_view selector = c.operand(operand).selector;
  std::vector<unsigned> parts;
  if (selector.empty()) {
    for (unsigned i = 0; i < count; ++i) parts.push_back(operand == 2 ? count + i : i);
    return parts;
  }
  for (size_t i = selector.size() - 1; i > 0; --i) parts.push_back(selector[i] - '0');
  const bool rises = std::adjacent_find(parts.begin(), parts.end(), std::greater_equal()) == parts.end();
  const bool fits = operand == 0 ? rises && !parts.empty() && parts.back() < count
                                 : parts.size() == count && *std::max_element(parts.begin(), parts.end()) < 2 * count;
  if (!fits || selector[0] != (count == 2 ? 'h' : 'b')) c.invalid(operand, "the selector does not fit the instruction");
  return parts;
}

}  // namespace

void lower_video(Context& c) {
  const auto [position, bits] = selected_part(c, 0);
  const bool merges = bits < 32;
  Value result = primary(c, scalar_source(c, 1), scalar_source(c, 2));
  if (c.has("sat")) result = saturate_scalar(c, result, bits);
  if (c.has("add") || c.has("min") || c.has("max")) {
    if (merges) c.invalid(0, "a destination selector cannot go with a secondary operation");
    result = secondary(c, result);
  }
  result = c.resize(result, Type::B32);
  if (merges) {
    // For .h1, a GPU takes the result's own upper half.
    const Value placed = c.shl(result, bits == 16 ? 0 : position);
    result = merge(c, third_source(c), placed, c.u32(((1U << bits) - 1) << position));
  }
  c.set(0, result);
}

void lower_vmad(Context& c) {
  const bool negates_product = c.operand(1).negated != c.operand(2).negated;
  const bool negates_addend = c.operand(3).negated;
  if (negates_product + negates_addend + c.has("po") > 1) {
    c.invalid("only one of .po, a negated product and a negated addend is allowed");
  }
  const bool result_is_signed = is_signed(c, 1) || is_signed(c, 2) || negates_product || negates_addend;

  // A GPU reads all whole words as signed.
  const Value product = c.mul(signed_word(c, scalar_source(c, 1)), signed_word(c, scalar_source(c, 2)));
  const Value addend = signed_word(c, negates_addend ? c.bit_not(c.source(3)) : c.source(3));
  Value sum = c.add(c.add(negates_product ? c.negate(product) : product, addend), negates_addend || c.has("po"));
  const auto shift = c.choose<unsigned>({{"shr7", 7}, {"shr15", 15}}, 0);
  sum = result_is_signed ? c.shr_s(sum, shift) : c.shr_u(sum, shift);
  if (c.has("sat")) sum = saturate(c, sum, 32, result_is_signed);
  c.set(0, c.resize(sum, Type::B32));
}

void lower_simd_video(Context& c) {
  const unsigned count = c.opcode().back() - '0';
  const unsigned bits = 32 / count;
  const Value words[] = {c.source(1), c.source(2)};
  const auto source = [&](size_t operand, unsigned index) {
    const unsigned part = selected_parts(c, operand, count)[index];
    return field(c, words[part / count], part % count * bits, bits, is_signed(c, operand));
  };

  const std::vector<unsigned> targets = selected_parts(c, 0, count);
  Value result = c.has("add") || targets.size() < count ? c.source(3) : c.u32(0);
  for (const unsigned index : targets) {
    Value part = primary(c, source(1, index), source(2, index));
    if (c.has("sat")) part = saturate(c, part, bits, is_signed(c, 0));
    const Value mask = c.u32(((1U << bits) - 1) << index * bits);
    result = c.has("add") ? c.add(result, part) : merge(c, result, c.shl(part, index * bits), mask);
  }
  c.set(0, result);
}

}  // namespace softwarp::lower
