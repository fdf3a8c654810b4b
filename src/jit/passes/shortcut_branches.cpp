// The tests rest on shapes, which the next analysis must find again. So the blocks keep their order, and each new edge
// is a copy of one that lanes could take from the same place before.
#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>

#include "ir/passes/passes.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/copies.hpp"
#include "jit/passes/in_lane.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Gives a block's first edge a copy of all that it leads to. The copies come next in the order, ahead of where lanes
// may have left, and so need no masks.
void copy_what_follows(Function& function, BlockId from) {
  const size_t count = function.blocks.size();
  std::vector<BlockId> twins(count, kNoBlock);
  Copies copies;
  const auto redirect = [&](Edge edge) {
    if (twins[edge.to] == kNoBlock) twins[edge.to] = copies.new_block(function, edge.to);
    return Edge{twins[edge.to], copies.of(std::move(edge.args))};
  };
  const Edge entry = redirect(function.blocks[from].edges[0]);
  function.blocks[from].edges[0] = entry;

  std::vector<BlockId> order(count);
  std::ranges::generate(order, [next = size_t{0}]() mutable { return block_id(next++); });
  size_t place = from;
  Rewriter b(function);
  for (size_t id = from + 1; id < count; ++id) {
    if (twins[id] == kNoBlock) continue;
    order.insert(order.begin() + ptrdiff_t(++place), twins[id]);
    b.move_to(twins[id]);
    Block original = function.blocks[id];
    for (const Inst& inst : original.insts) copies.append(b, inst);
    for (Edge& edge : original.edges) edge = redirect(edge);
    function.blocks[twins[id]].edges = std::move(original.edges);
  }
  renumber_blocks(function, order);
}

class Shortcutter {
 public:
  Shortcutter(Function& function, const Analysis& analysis)
      : function_(function),
        analysis_(analysis),
        parts_(function),
        loops_(function),

        b_(function) {
    for (const Block& block : function.blocks) {
      for (const Inst& inst : block.insts) {
        if (inst.op == Op::Table) tables_[inst.result()] = inst.attribute.bits();
      }
    }
  }

  void run() {
    constexpr size_t kMaxCopied = 600;  // instructions
    const bool is_short = count_instructions(function_) <= kMaxCopied;
    std::optional<size_t> guard;  // in the order
    std::vector<BlockId> order;
    for (size_t id = 0, count = function_.blocks.size(); id < count; ++id) {
      const bool is_guard = function_.blocks[id].terminator().op == Op::ExitIf &&
                            analysis_.flow.is_full(block_id(id)) && loops_.header(block_id(id)) == kNoBlock;
      size_t added = function_.blocks.size();
      if (analysis_.flow.diverges[id]) shortcut(block_id(id));
      if (is_short && is_guard && !guard && added < function_.blocks.size()) guard = order.size();
      order.push_back(block_id(id));
      while (added < function_.blocks.size()) order.push_back(block_id(added++));
    }
    renumber_blocks(function_, order);
    if (guard) copy_what_follows(function_, block_id(*guard));
    remove_dead_code(function_);
  }

 private:
  // A uniform predicate; if it is set, then all 32 lanes are sure to have some outcome.
  using Proof = std::optional<Value>;
  static constexpr unsigned kMaxDepth = 6;

  void shortcut(BlockId id) {
    Inst last = std::move(function_.blocks[id].terminator());
    function_.blocks[id].insts.pop_back();
    const std::vector<Edge> edges = std::move(function_.blocks[id].edges);
    b_.move_to(id);
    b_.set_site(last.site);
    // The nearer way first: it stays in the loop, or in bounds.
    const size_t nearer = edges.back().to < edges.front().to;
    for (size_t i = 0; i < edges.size(); ++i) {
      const size_t way = i ^ nearer;
      if (loops_.is_header(edges[way].to)) continue;  // which only one edge may enter
      const Proof proof = prove(last.args[0], last.op == Op::Branch && way == 0, kMaxDepth);
      if (!proof) continue;
      const BlockId otherwise = function_.new_block();
      b_.branch(*proof, edges[way].to, otherwise);
      function_.blocks[b_.block()].edges[0] = edges[way];
      b_.move_to(otherwise);
    }
    if (b_.block() != id) last.args[0] = compute_again(last.args[0], kMaxDepth);
    function_.blocks[b_.block()].insts.push_back(std::move(last));
    function_.blocks[b_.block()].edges = edges;
  }

  static bool is_order(Op op) { return op == Op::LtS || op == Op::LtU || op == Op::LeS || op == Op::LeU; }

  // So that warps which take a shortcut need not.
  Value compute_again(Value predicate, unsigned depth) {
    const auto [op, x, y] = parts_.of(predicate);
    if (analysis_.is_uniform(predicate)) return predicate;
    if (is_order(op)) return b_.op(op, {x, y});
    if (!depth || (op != Op::And && op != Op::Or && op != Op::Xor)) return predicate;
    return b_.op(op, {compute_again(x, depth - 1), compute_again(y, depth - 1)});
  }

  Value with_outcome(Value predicate, bool outcome) { return outcome ? predicate : b_.bit_not(predicate); }

  Proof prove(Value predicate, bool outcome, unsigned depth) {
    if (analysis_.is_uniform(predicate)) return with_outcome(predicate, outcome);
    if (const auto table = tables_.find(predicate); table != tables_.end()) return prove_table(table->second, outcome);
    const auto [op, x, y] = parts_.of(predicate);
    if (is_order(op)) return prove_order(op, x, y, outcome);
    if (!depth) return std::nullopt;
    if (op == Op::Xor && function_.equals(y, 1)) return prove(x, !outcome, depth - 1);
    if (op != Op::And && op != Op::Or) return std::nullopt;
    const Proof first = prove(x, outcome, depth - 1);
    const Proof second = prove(y, outcome, depth - 1);
    const bool needs_both = outcome == (op == Op::And);
    if (first && second) return needs_both ? b_.bit_and(*first, *second) : b_.bit_or(*first, *second);
    return needs_both ? std::nullopt : first ? first : second;
  }

  // Worth a test only if most warps pass it.
  Proof prove_table(size_t index, bool outcome) {
    Table proof = function_.tables[index];
    size_t proven = 0;
    for (size_t first = 0; first < proof.entries.size(); first += kWarpSize) {
      const std::span warp = std::span(proof.entries).subspan(first, kWarpSize);
      const bool agrees = std::ranges::count(warp, uint64_t{outcome}) == kWarpSize;
      std::ranges::fill(warp, agrees);
      proven += agrees ? kWarpSize : 0;
    }
    if (2 * proven < proof.entries.size()) return std::nullopt;
    return b_.emit(Op::Table, Type::B1, {}, function_.add_table(std::move(proof)));
  }

  // If lanes differ by known amounts and none wraps, then the least or the greatest decides for all.
  Proof prove_order(Op op, Value x, Value y, bool outcome) {
    constexpr int64_t kMaxDistance = 1 << 30;
    const bool left_varies = !analysis_.is_uniform(x);
    const Value varying = left_varies ? x : y;
    const Shape* shape = analysis_.shape(varying);
    if (!analysis_.is_uniform(left_varies ? y : x) || !shape || shape->group_count() > 1 ||
        !shape->extensions.empty() || width(function_.type(x)) < 32) {
      return std::nullopt;
    }
    const auto lanes = std::views::iota(0U, kWarpSize);
    const auto [low, high] = std::ranges::minmax(lanes, {}, [&](unsigned lane) { return shape->distance(lane); });
    if (shape->distance(low) < -kMaxDistance || shape->distance(high) > kMaxDistance) return std::nullopt;
    const Value least = in_lane(b_, varying, b_.u32(low));
    const Value greatest = b_.add(least, shape->distance(high) - shape->distance(low));
    const Value none_wraps = b_.op(op == Op::LtS || op == Op::LeS ? Op::LeS : Op::LeU, {least, greatest});
    const Value deciding = left_varies == outcome ? greatest : least;
    return b_.bit_and(none_wraps,
                      with_outcome(b_.op(op, {left_varies ? deciding : x, left_varies ? y : deciding}), outcome));
  }

  Function& function_;
  const Analysis& analysis_;
  AddressParts parts_;
  Loops loops_;
  Builder b_;
  std::unordered_map<Value, size_t> tables_;
};

}  // namespace

void shortcut_branches(Function& function, const Analysis& analysis) { Shortcutter(function, analysis).run(); }

}  // namespace softwarp::jit
