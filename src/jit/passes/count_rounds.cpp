#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {

using namespace ir;

void count_rounds(Function& function, const Analysis& analysis) {
  struct Pointer {
    Value param;
    Value start;
    int64_t step;
  };
  const AddressParts parts(function);
  const Loops loops(function);
  const auto sources = predecessors(function);
  Rewriter b(function);
  for (auto header = BlockId(0); header < function.blocks.size(); header = BlockId(header + 1)) {
    if (!loops.is_header(header) || sources[header].size() != 2) continue;
    const auto edge_from = [&](BlockId source) -> Edge& {
      return *std::ranges::find(function.blocks[source].edges, header, &Edge::to);
    };
    Edge& entry = edge_from(std::ranges::min(sources[header]));
    Edge& back = edge_from(loops.latch(header));
    Block& block = function.blocks[header];
    std::vector<Pointer> pointers;
    for (size_t i = 0; i < block.params.size(); ++i) {
      const auto [root, step] = parts.split(back.args[i]);
      if (root == block.params[i] && function.type(root) == Type::B64 && !analysis.shape(root))
        pointers.push_back({root, entry.args[i], step});
    }
    if (pointers.empty()) continue;

    std::vector<Inst>& before = function.blocks[std::ranges::min(sources[header])].insts;
    for (const Pointer& pointer : pointers) {
      if (pointer.step > 0 && !analysis.shape(pointer.start))
        before.insert(before.end() - 1, Inst{.op = Op::Prefetch, .site = before.back().site, .args = {pointer.start}});
    }

    const Value round = block.params.emplace_back(function.new_value(Type::B64));
    const std::vector<Inst> body = std::exchange(block.insts, {});
    b.move_to(header);
    b.set_site(body.front().site);
    entry.args.push_back(b.u64(0));
    back.args.push_back(b.add(round, 1));
    for (const auto& [param, start, step] : pointers) b.replace(param, b.add(start, b.mul(round, step)));
    block.insts.insert(block.insts.end(), body.begin(), body.end());
  }
  b.replacements.apply(function);
}

}  // namespace softwarp::jit
