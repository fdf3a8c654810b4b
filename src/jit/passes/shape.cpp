#include "jit/passes/shape.hpp"

#include <algorithm>
#include <bit>

namespace softwarp::jit {
namespace {

using namespace ir;
using PerLane = std::array<int64_t, kWarpSize>;

constexpr uint64_t low_bits(unsigned count) { return count < 64 ? (uint64_t{1} << count) - 1 : UINT64_MAX; }

template <typename Compute>
PerLane per_lane(Compute compute) {
  PerLane values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = int64_t(compute(lane));
  return values;
}

Shape exact(const Shape& shape) { return shape.extensions.empty() ? shape : shape.split(0); }

Shape scaled(Shape a, uint64_t factor) {
  a.offset = per_lane([&](unsigned lane) { return a.offset[lane] * factor; });
  a.zeros += std::countr_zero(factor);
  for (Shape::Extension& extension : a.extensions) extension.scale = int64_t(extension.scale * factor);
  return a;
}

Shape sum(Shape a, const Shape& b) {
  constexpr size_t kMaxExtensions = 3;
  if (a.extensions.size() + b.extensions.size() > kMaxExtensions) return sum(exact(a), exact(b));
  a.refine(b);
  a.offset = per_lane([&](unsigned lane) { return uint64_t(a.offset[lane]) + b.offset[lane]; });
  a.zeros = std::min(a.zeros, b.zeros);
  a.extensions.insert(a.extensions.end(), b.extensions.begin(), b.extensions.end());
  return a;
}

// Lanes agree where all their operands do.
Shape opaque(std::span<const Shape* const> args) {
  Shape result;
  for (const Shape* arg : args) result.refine(arg->split(0));
  return result;
}

Shape bitwise(Op op, const Shape& a, const Shape& b) {
  const unsigned bits = std::min(a.zeros, b.zeros);
  Shape result = a.split(bits);
  const Shape other = b.split(bits);
  result.refine(other);
  result.offset = per_lane([&](unsigned lane) {
    const int64_t x = result.offset[lane];
    const int64_t y = other.offset[lane];
    return op == Op::And ? x & y : op == Op::Or ? x | y : x ^ y;
  });
  return result;
}

// Differences in bits above the mask's don't count.
Shape masked(Shape a, const Shape& mask) {
  const uint64_t seen = low_bits(std::bit_width(uint64_t(mask.offset[0])));
  a.offset = per_lane([&](unsigned lane) { return a.offset[lane] & seen; });
  if (seen <= UINT32_MAX) a.extensions.clear();
  return bitwise(Op::And, a, mask);
}

Shape shifted_right(const Shape& a, Type type, uint64_t amount, bool is_signed) {
  Shape result = a.split(std::min(a.zeros, width(type) - is_signed));
  result.offset = per_lane([&](unsigned lane) { return amount < 64 ? uint64_t(result.offset[lane]) >> amount : 0; });
  result.zeros -= std::min<uint64_t>(amount, result.zeros);
  return result;
}

Shape extended(const ShapeContext& context, const Inst& inst, const Shape& a) {
  constexpr int64_t kMaxSpan = 1 << 19;
  const Type from = context.function.type(inst.args[0]);
  const bool is_signed = inst.op == Op::SExt;
  if (from == Type::B1) return a.split(0);
  Shape careful = a.split(std::min(a.zeros, width(from) - is_signed));
  if (careful.leader == a.leader || from != Type::B32) return careful;

  Shape result = a;
  result.zeros = careful.zeros;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const int64_t distance = sign_extend(a.distance(lane), from);
    if (std::abs(distance) > kMaxSpan) return careful;
    result.offset[lane] = a.offset[a.leader[lane]] + distance;
  }
  if (context.possible_ones[inst.args[0]] <= INT32_MAX) return result;
  result.extensions.push_back({inst.args[0], is_signed, 1, careful.leader});
  return result;
}

// Against a multiple of 2^n, the low n bits of a value decide nothing.
Shape ordered(const Shape& low, const Shape& high, Type type) {
  unsigned bits = std::min({low.zeros, high.zeros, width(type) - 1});
  for (const int64_t offset : high.offset) bits = std::min<unsigned>(bits, std::countr_zero(uint64_t(offset)));
  Shape result;
  result.refine(low.split(bits));
  result.refine(high.split(0));
  return result;
}

Shape permuted(const Shape& values, const Shape& sources) {
  const auto source = [&](unsigned lane) { return uint64_t(sources.offset[lane]) % kWarpSize; };
  Shape result{.offset = per_lane([&](unsigned lane) { return values.offset[source(lane)]; }), .zeros = values.zeros};
  result.refine(per_lane([&](unsigned lane) { return values.leader[source(lane)]; }));
  return result;
}

Shape transfer(const ShapeContext& context, const Inst& inst, std::span<const Shape* const> args) {
  const Function& function = context.function;
  const Type type = function.type(inst.args.back());
  const Shape& a = *args.front();
  const Shape& b = *args.back();
  const bool by_constant = function.is_constant(inst.args.back());
  const uint64_t constant = function.bits(inst.args.back());
  if (type == Type::B1 && inst.op != Op::ZExt && inst.op != Op::SExt) return opaque(args);
  switch (inst.op) {
    case Op::Add: return sum(a, b);
    case Op::Sub: return sum(a, scaled(b, UINT64_MAX));
    case Op::Mul: return by_constant ? scaled(a, constant) : opaque(args);
    case Op::Shl: return by_constant && constant < 64 ? scaled(a, uint64_t{1} << constant) : opaque(args);
    case Op::ShrU:
    case Op::ShrS: return by_constant ? shifted_right(a, type, constant, inst.op == Op::ShrS) : opaque(args);
    case Op::And: return by_constant ? masked(a, b) : bitwise(inst.op, a, b);
    case Op::Or:
    case Op::Xor:
      return context.possible_ones[inst.args[0]] & context.possible_ones[inst.args[1]] ? bitwise(inst.op, a, b)
                                                                                       : sum(a, b);
    case Op::ZExt:
    case Op::SExt: return extended(context, inst, a);
    case Op::Trunc: return {a.leader, a.offset, a.zeros, {}};
    case Op::LtS:
    case Op::LtU: return ordered(a, b, type);
    case Op::LeS:
    case Op::LeU: return ordered(b, a, type);
    case Op::Permute: return permuted(a, b);
    case Op::Select: {
      Shape result = join(*args[1], b);
      result.refine(a);
      return result;
    }
    default: return opaque(args);
  }
}

}  // namespace

Shape Shape::of_constant(int64_t value) {
  Shape shape{.zeros = 64};
  shape.offset.fill(value);
  return shape;
}

Shape Shape::of_table(const Table& table, Type type) {
  Shape shape{.offset = per_lane([&](unsigned lane) { return table.at(0, lane); }), .zeros = 64};
  for (unsigned warp = 1; warp < table.entries.size() / kWarpSize; ++warp) {
    const PerLane bases =
        per_lane([&](unsigned lane) { return (table.at(warp, lane) - table.at(0, lane)) & all_ones(type); });
    shape.refine(bases);
    for (const int64_t base : bases) shape.zeros = std::min<unsigned>(shape.zeros, std::countr_zero(uint64_t(base)));
  }
  return (type == Type::B1 ? shape.split(0) : shape).normalize(type);
}

unsigned Shape::group_count() const {
  unsigned count = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) count += leader[lane] == lane;
  return count;
}

bool Shape::is_uniform() const {
  const auto is_like_first = [&](int64_t each) { return each == offset[0]; };
  return group_count() == 1 && extensions.empty() && std::all_of(offset.begin(), offset.end(), is_like_first);
}

void Shape::refine(const PerLane& keys) {
  const auto before = leader;
  const auto stay_together = [&](unsigned a, unsigned b) { return before[a] == before[b] && keys[a] == keys[b]; };
  // The new leader is the old one or a later lane, and at the latest the lane itself.
  for (unsigned lane = 1; lane < kWarpSize; ++lane) {
    while (!stay_together(leader[lane], lane)) ++leader[lane];
  }
}

void Shape::refine(const Shape& other) {
  if (other.leader != leader) refine(per_lane([&](unsigned lane) { return other.leader[lane]; }));
}

Shape Shape::split(unsigned bits) const {
  Shape result{.leader = leader, .zeros = bits};
  for (const Extension& extension : extensions) result.refine(Shape{.leader = extension.sure_leader});
  result.refine(per_lane([&](unsigned lane) { return offset[lane] & ~low_bits(bits); }));
  result.offset = per_lane([&](unsigned lane) { return offset[lane] & low_bits(bits); });
  return result;
}

Shape& Shape::normalize(Type type) {
  if (zeros >= width(type)) {
    zeros = 64;
    leader = {};
    extensions.clear();
  }
  const auto cannot_overflow = [&](const Extension& extension) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (extension.sure_leader[lane] != extension.sure_leader[leader[lane]]) return false;
    }
    return true;
  };
  std::erase_if(extensions, cannot_overflow);
  offset = per_lane(
      [&](unsigned lane) { return sign_extend(distance(lane) + (offset[leader[lane]] & low_bits(zeros)), type); });
  return *this;
}

Shape join(const Shape& a, const Shape& b) {
  if (a.extensions != b.extensions) return join(exact(a), exact(b));
  const PerLane gaps = per_lane([&](unsigned lane) { return uint64_t(a.offset[lane]) - b.offset[lane]; });
  Shape result = a;
  result.refine(b);
  result.refine(gaps);
  result.zeros = std::min(a.zeros, b.zeros);
  for (const int64_t gap : gaps) result.zeros = std::min<unsigned>(result.zeros, std::countr_zero(uint64_t(gap)));
  return result;
}

Shape shape_of(const ShapeContext& context, const Inst& inst, std::span<const Shape* const> args) {
  Shape result = transfer(context, inst, args);
  const auto known_zeros = unsigned(std::countr_zero(context.possible_ones[inst.result()]));
  const auto is_aligned = [&](int64_t offset) { return !(offset & low_bits(known_zeros)); };
  if (std::all_of(result.offset.begin(), result.offset.end(), is_aligned))
    result.zeros = std::max(result.zeros, known_zeros);
  return result.normalize(context.function.type(inst.result()));
}

}  // namespace softwarp::jit
