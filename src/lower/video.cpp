// Video instructions. Their parts are extended to an integer in which no step overflows.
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
  if (is("vset")) {
    if (is_signed(c, 2) && (c.has("lo") || c.has("ls") || c.has("hi") || c.has("hs"))) {
      c.invalid("this comparison is for unsigned types");
    }
    return c.resize(compare_integers(c, a, b, true), c.type(a));
  }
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
  const std::optional<Op> secondary =
      c.choose<std::optional<Op>>({{"add", Op::Add}, {"min", Op::MinS}, {"max", Op::MaxS}}, std::nullopt);
  const bool merges = bits < 32;
  if (secondary && merges) c.invalid(0, "a destination selector cannot go with a secondary operation");
  if ((secondary || merges) && c.operand_count() < 4) c.invalid("a third source is needed");

  Value result = primary(c, scalar_source(c, 1), scalar_source(c, 2));
  if (c.has("sat")) result = saturate(c, result, bits, is_signed(c, 0));
  if (secondary) result = c.op(*secondary, {result, scalar_source(c, 3)});
  result = c.resize(result, Type::B32);
  if (merges) result = merge(c, c.source(3), c.shl(result, position), c.u32(((1U << bits) - 1) << position));
  c.set(0, result);
}

void lower_vmad(Context& c) {
  const bool negates_product = c.operand(1).negated != c.operand(2).negated;
  const bool negates_addend = c.operand(3).negated;
  if (negates_product + negates_addend + c.has("po") > 1) {
    c.invalid("only one of .po, a negated product and a negated addend is allowed");
  }
  const bool result_is_signed = is_signed(c, 1) || is_signed(c, 2) || negates_product || negates_addend;

  const Value product = c.mul(scalar_source(c, 1), scalar_source(c, 2));
  const Value addend = c.resize(negates_addend ? c.bit_not(c.source(3)) : c.source(3), Type::B64, result_is_signed);
  Value sum = c.add(c.add(negates_product ? c.negate(product) : product, addend), negates_addend || c.has("po"));
  const auto shift = c.choose<unsigned>({{"shr7", 7}, {"shr15", 15}}, 0);
  sum = result_is_signed ? c.shr_s(sum, shift) : c.shr_u(sum, shift);
  if (c.has("sat")) sum = result_is_signed ? saturate(c, sum, 32, true) : c.min_u(sum, UINT32_MAX);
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
