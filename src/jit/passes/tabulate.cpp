#include <algorithm>

#include "ir/lane_functions.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;
using Entries = std::vector<uint64_t>;

Entries permuted(const Entries& values, const Entries& sources) {
  Entries result(std::max(values.size(), sources.size()));
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = values[(i - i % kWarpSize + sources[i % sources.size()] % kWarpSize) % values.size()];
  }
  return result;
}

// Tables that differ by a constant become one, and the constant may end up as a displacement.
Value materialize(Rewriter& b, Type type, Entries entries) {
  const auto is_less = [&](uint64_t x, uint64_t y) { return sign_extend(x, type) < sign_extend(y, type); };
  const auto [least, most] = std::minmax_element(entries.begin(), entries.end(), is_less);
  if (*least == *most) return b.constant(type, *least);
  const bool is_small =
      std::abs(sign_extend(*least, type) / 2) < 1 << 20 && std::abs(sign_extend(*most, type) / 2) < 1 << 20;
  const uint64_t shift = type != Type::B1 && is_small ? *least : 0;
  for (uint64_t& entry : entries) entry = (entry - shift) & all_ones(type);
  const Value table = b.emit(Op::Table, type, {}, b.function().add_table({std::move(entries)}));
  return shift ? b.add(table, shift) : table;
}

}  // namespace

void tabulate(Function& function) {
  std::vector<Entries> known(function.value_count());
  for (auto value = Value(0); value < known.size(); value = Value(value + 1)) {
    if (function.is_constant(value)) known[value] = {function.bits(value)};
  }
  std::vector<bool> is_wanted(known.size());  // by something that is not tabulated itself
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      std::vector<std::span<const uint64_t>> operands;
      for (const Value arg : inst.args) {
        if (!known[arg].empty()) operands.emplace_back(known[arg]);
      }
      const bool are_known = operands.size() == inst.args.size();
      if (inst.op == Op::Table) {
        known[inst.result()] = function.tables[inst.attribute.bits()].entries;
      } else if (are_known && info(inst.op).effect == Effect::Lanewise) {
        known[inst.result()] = evaluate(function, inst, operands);
      } else if (are_known && inst.op == Op::Permute) {
        known[inst.result()] = permuted(known[inst.args[0]], known[inst.args[1]]);
      } else {
        for (const Value arg : inst.args) is_wanted[arg] = true;
      }
    }
    for (const Edge& edge : block.edges) {
      for (const Value arg : edge.args) is_wanted[arg] = true;
    }
  }

  function.tables.clear();
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    if (!inst.result_count || known[inst.result()].empty()) return false;
    const Value value = inst.result();
    if (is_wanted[value]) b.replace(value, materialize(b, b.type(value), std::move(known[value])));
    return true;
  });
}

}  // namespace softwarp::jit
