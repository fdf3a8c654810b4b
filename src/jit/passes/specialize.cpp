#include <optional>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Lanes past the block's end count on along its last axis, so that they follow the others' pattern.
uint32_t thread_coordinate(exec::Dim3 size, unsigned thread, Special axis) {
  const bool has_z = size.z > 1;
  const bool has_y = has_z || size.y > 1;
  if (axis == Special::ThreadX) return has_y ? thread % size.x : thread;
  if (axis == Special::ThreadY) return has_z ? thread / size.x % size.y : has_y ? thread / size.x : 0;
  return has_z ? thread / size.x / size.y : 0;
}

std::optional<Value> specialized(Rewriter& b, Special which, const Specialization& known) {
  const auto table = [&](auto entry) {
    Table made;
    for (unsigned thread = 0; thread < known.warps() * kWarpSize; ++thread) made.entries.push_back(entry(thread));
    return b.emit(Op::Table, Type::B32, {}, b.function().add_table(std::move(made)));
  };
  switch (which) {
    case Special::ThreadX:
    case Special::ThreadY:
    case Special::ThreadZ: return table([&](unsigned thread) { return thread_coordinate(known.block, thread, which); });
    case Special::Lane: return table([](unsigned thread) { return thread % kWarpSize; });
    case Special::Warp: return table([](unsigned thread) { return thread / kWarpSize; });
    case Special::BlockSizeX: return b.u32(known.block.x);
    case Special::BlockSizeY: return b.u32(known.block.y);
    case Special::BlockSizeZ: return b.u32(known.block.z);
    case Special::ClusterSizeX: return b.u32(known.cluster.x);
    case Special::ClusterSizeY: return b.u32(known.cluster.y);
    case Special::ClusterSizeZ: return b.u32(known.cluster.z);
    case Special::ClusterRank: return known.cluster.volume() == 1 ? std::optional(b.u32(0)) : std::nullopt;
    case Special::Significand: return b.u32(known.precision.significand);
    case Special::ExponentMin: return b.u32(known.precision.exponent_min);
    case Special::ExponentMax: return b.u32(known.precision.exponent_max);
    case Special::BlockX:
    case Special::GridSizeX:
      if (known.has_long_grid) return std::nullopt;
      return b.bit_and(b.special(which), Specialization::kLongGrid - 1);
    default: return std::nullopt;
  }
}

}  // namespace

void specialize(Function& function, const Specialization& specialization) {
  rewrite(function, [&](Rewriter& b, Inst& inst) {
    if (is_turn(inst) && specialization.warps() == 1) inst = {.op = Op::Jump, .site = inst.site};
    if (inst.op != Op::Special) return false;
    const std::optional<Value> value = specialized(b, inst.attribute.as<Special>(), specialization);
    if (value) b.replace(inst.result(), *value);
    return value.has_value();
  });
}

}  // namespace softwarp::jit
