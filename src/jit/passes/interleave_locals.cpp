#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {

using namespace ir;

// The layout is exec::local_pointer's.
void interleave_locals(Function& function) {
  constexpr uint32_t kRow = 4 * kWarpSize;
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    auto access = inst.attribute.as<Access>();
    if (!is_access(inst) || access.space != Space::Local) return false;
    const unsigned bytes = std::exchange(access.bytes, std::min<uint8_t>(access.bytes, 4));
    const Value predicate = inst.args[0];
    const Value within = bytes * element_count(inst) < 4 ? b.bit_and(inst.args[1], 3) : b.u32(0);
    const Value row = b.mul(b.sub(inst.args[1], within), kRow / 4);
    const Value start = b.add(b.add(row, within), b.mul(b.special(Special::Lane), 4));
    for (unsigned i = 0; i < element_count(inst); ++i) {
      const Value address = b.add(start, i * bytes / 4 * kRow + i * bytes % 4);
      if (inst.op == Op::Store) {
        const Value value = inst.args[2 + i];
        b.store(predicate, address, b.resize(value, std::min(b.type(value), Type::B32)), access);
        if (bytes == 8) b.store(predicate, b.add(address, kRow), b.resize(b.shr_u(value, 32), Type::B32), access);
        continue;
      }
      const auto word = [&](Value at) {
        return b.resize(b.load(Type::B32, predicate, at, access), b.type(inst.result(i)));
      };
      const Value low = word(address);
      b.replace(inst.result(i), bytes == 8 ? b.bit_or(low, b.shl(word(b.add(address, kRow)), 32)) : low);
    }
    return true;
  });
}

}  // namespace softwarp::jit
