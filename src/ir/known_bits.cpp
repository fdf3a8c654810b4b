#include "ir/known_bits.hpp"

#include <algorithm>
#include <bit>

namespace softwarp::ir {
namespace {

constexpr uint64_t kAny = ~uint64_t{0};

uint64_t up_to(uint64_t bound) { return bound ? kAny >> std::countl_zero(bound) : 0; }
uint64_t from_bit(int bit) { return bit < 64 ? kAny << bit : 0; }

uint64_t of_special(Special which) {
  switch (which) {
    case Special::ThreadX:
    case Special::ThreadY:
    case Special::ThreadZ: return 1023;
    case Special::BlockSizeX:
    case Special::BlockSizeY:
    case Special::BlockSizeZ: return 2047;
    case Special::BlockX:
    case Special::GridSizeX: return INT32_MAX;
    case Special::BlockY:
    case Special::BlockZ:
    case Special::GridSizeY:
    case Special::GridSizeZ: return UINT16_MAX;
    case Special::Lane:
    case Special::Warp: return kWarpSize - 1;
    case Special::ClusterRank: return 15;
    case Special::SharedWindow: return from_bit(10);
    default: return kAny;
  }
}

}  // namespace

uint64_t possible_ones(const Function& function, const Inst& inst, std::span<const uint64_t> ones) {
  const auto operand = [&](size_t i) { return i < inst.args.size() ? ones[inst.args[i]] : 0; };
  const uint64_t a = operand(0);
  const uint64_t b = operand(1);
  const Type type = function.type(inst.result());
  const bool b_is_known = inst.args.size() > 1 && function.is_constant(inst.args[1]);
  const auto low_bytes = [](unsigned bytes) { return ~from_bit(int(8 * bytes)); };
  uint64_t bound = 0;
  switch (inst.op) {
    case Op::Add:
      if (!(a & b)) return a | b;
      return (__builtin_add_overflow(a, b, &bound) ? kAny : up_to(bound)) & from_bit(std::countr_zero(a | b));
    case Op::Sub: return from_bit(std::countr_zero(a | b));
    case Op::Mul:
      return (__builtin_mul_overflow(a, b, &bound) ? kAny : up_to(bound)) &
             from_bit(std::countr_zero(a) + std::countr_zero(b));
    case Op::DivU: return b_is_known && b ? up_to(a / b) : kAny;
    case Op::RemU: return b_is_known && b ? up_to(std::min(a, b - 1)) : kAny;
    case Op::MinU: return up_to(std::min(a, b)) & (a | b);
    case Op::And: return a & b;
    case Op::MinS:
    case Op::MaxS:
    case Op::MaxU:
    case Op::Or:
    case Op::Xor: return a | b;
    case Op::Select: return b | operand(2);
    case Op::Shl: return !b_is_known ? from_bit(std::countr_zero(a)) : b < 64 ? a << b : 0;
    case Op::ShrU: return !b_is_known ? up_to(a) : b < 64 ? a >> b : 0;
    case Op::ShrS: return b_is_known ? uint64_t(sign_extend(a, type) >> std::min<uint64_t>(b, 63)) : kAny;
    case Op::Popc:
    case Op::Clz: return up_to(width(type));
    case Op::ZExt:
    case Op::Trunc: return a;
    case Op::SExt: return uint64_t(sign_extend(a, function.type(inst.args[0])));
    case Op::Special: return of_special(inst.attribute.as<Special>());
    case Op::Param: return low_bytes(inst.attribute.as<ParamField>().bytes);
    case Op::Load: return low_bytes(inst.attribute.as<Access>().bytes);
    case Op::LoadLanes: return low_bytes(function.layouts[inst.attribute.bits()].access.bytes);
    case Op::Table:
      for (const uint64_t entry : function.tables[inst.attribute.bits()].entries) bound |= entry;
      return bound;
    default: return kAny;
  }
}

std::vector<uint64_t> possible_ones(const Function& function) {
  std::vector<uint64_t> ones(function.value_count());
  for (auto value = Value(0); value < ones.size(); value = Value(value + 1)) {
    ones[value] = function.is_constant(value) ? function.bits(value) : all_ones(function.type(value));
  }
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      for (unsigned i = 0; i < inst.result_count; ++i) ones[inst.result(i)] &= possible_ones(function, inst, ones);
    }
  }
  return ones;
}

}  // namespace softwarp::ir
