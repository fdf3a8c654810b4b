#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/lane_functions.hpp"
#include "jit/passes/copies.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

constexpr size_t kMinCarried = 16;     // values
constexpr size_t kMaxUnrolled = 1500;  // instructions

// A loop that is one block, and then its jump back.
class SimpleLoop {
 public:
  SimpleLoop(Function& function, BlockId header, Edge& entry)
      : function_(function),
        header_(header),
        entry_(entry),
        body_(function.blocks[header]),
        back_(function.blocks[header + 1].edges[0]),
        way_back_(body_.edges[1].to == header + 1) {}

  // If constants alone decide it, and it is at most `most`.
  std::optional<size_t> count_rounds(size_t most) const {
    std::unordered_map<Value, uint64_t> known;
    const auto bits = [&](Value value) -> std::optional<uint64_t> {
      if (function_.is_constant(value)) return function_.bits(value);
      return known.contains(value) ? std::optional(known[value]) : std::nullopt;
    };
    for (size_t rounds = 1; rounds <= most; ++rounds) {
      std::unordered_map<Value, uint64_t> arriving;
      for (size_t i = 0; i < body_.params.size(); ++i) {
        if (const auto arg = bits((rounds == 1 ? entry_ : back_).args[i])) arriving[body_.params[i]] = *arg;
      }
      known = std::move(arriving);
      for (const Inst& inst : body_.insts) {
        if (info(inst.op).effect != Effect::Lanewise ||
            !std::ranges::all_of(inst.args, [&](Value v) { return bool(bits(v)); }))
          continue;
        std::vector<uint64_t> numbers;
        for (const Value arg : inst.args) numbers.push_back(*bits(arg));
        std::vector<std::span<const uint64_t>> operands;
        for (const uint64_t& number : numbers) operands.emplace_back(&number, 1);
        known[inst.result()] = evaluate(function_, inst, operands)[0];
      }
      const std::optional<uint64_t> condition = bits(body_.terminator().args[0]);
      if (!condition) break;
      if (*condition == way_back_) return rounds;
    }
    return std::nullopt;
  }

  // All rounds but the last go into a new block ahead of the header, so the values that later code uses stay.
  void unroll(size_t rounds) {
    Block& header = function_.blocks[header_];
    header.terminator() = Inst{.op = Op::Jump, .site = header.terminator().site};
    header.edges.erase(header.edges.begin() + ptrdiff_t(way_back_));
    std::vector<Value> args = std::exchange(entry_.args, {});
    entry_.to = block_id(function_.blocks.size());
    Rewriter b(function_, function_.new_block());
    for (size_t round = 1; round < rounds; ++round) {
      Copies copies;
      for (size_t i = 0; i < args.size(); ++i) copies.set(body_.params[i], args[i]);
      for (const Inst& inst : std::span(body_.insts).first(body_.insts.size() - 1)) copies.append(b, inst);
      args = copies.of(back_.args);
    }
    b.jump(header_, std::move(args));
  }

 private:
  Function& function_;
  const BlockId header_;
  Edge& entry_;
  const Block body_;
  const Edge back_;
  const size_t way_back_;  // of the body's edges
};

bool only_computes(const Block& block) {
  return std::all_of(block.insts.begin(), block.insts.end() - 1,
                     [](const Inst& inst) { return !has_side_effects(inst.op) || inst.op == Op::Trap; });
}

}  // namespace

bool unroll_loops(Function& function) {
  const Loops loops(function);
  const auto sources = predecessors(function);
  for (auto id = block_id(0); id < sources.size(); id = block_id(id + 1)) {
    const Block& block = function.blocks[id];
    if (!loops.is_header(id) || loops.latch(id) != id + 1 || function.blocks[id + 1].insts.size() > 1) continue;
    if (block.params.size() < kMinCarried || block.terminator().op != Op::Branch || !only_computes(block)) continue;
    if (sources[id + 1].size() > 1 || !function.blocks[id + 1].params.empty()) continue;
    SimpleLoop loop(function, id,
                    *std::ranges::find(function.blocks[std::ranges::min(sources[id])].edges, id, &Edge::to));
    if (const auto rounds = loop.count_rounds(kMaxUnrolled / block.insts.size())) loop.unroll(*rounds);
  }
  return function.blocks.size() > sources.size();
}

}  // namespace softwarp::jit
