#include "jit/passes/bounded_regions.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "jit/passes/accesses.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Which values differ between lanes by more than the thread's index.
std::vector<bool> find_data(const Function& function, const Analysis& analysis) {
  std::vector<bool> is_data(function.value_count());
  const auto holds_data = [&](Value value) -> bool { return is_data[value]; };
  for (bool changed = true; std::exchange(changed, false);) {
    const auto mark = [&](Value value) {
      if (!is_data[value] && !analysis.shape(value)) changed = is_data[value] = true;
    };
    for (const Block& block : function.blocks) {
      for (const Inst& inst : block.insts) {
        if (is_pure(inst.op) && std::ranges::none_of(inst.args, holds_data)) continue;
        for (unsigned i = 0; i < inst.result_count; ++i) mark(inst.result(i));
      }
      for (const Edge& edge : block.edges) {
        for (size_t i = 0; i < edge.args.size(); ++i) {
          if (is_data[edge.args[i]]) mark(function.blocks[edge.to].params[i]);
        }
      }
    }
  }
  return is_data;
}

class RegionFinder {
 public:
  RegionFinder(const Function& function, const Analysis& analysis, std::set<uint32_t>& tried_sites)
      : function_(function),
        analysis_(analysis),
        tried_sites_(tried_sites),
        loops_(function),
        dominators_(function),
        defined_(definitions(function)),
        parts_(function),
        is_data_(find_data(function, analysis)) {}

  std::optional<BoundedRegion> run() {
    for (auto id = block_id(0); id < function_.blocks.size() && id < analysis_.flow.first_split; id = next(id)) {
      const std::vector<Inst>& insts = function_.blocks[id].insts;
      for (size_t at = 0; at < insts.size() && analysis_.flow.waiting[id].empty(); ++at) {
        const bool is_last = at + 1 == insts.size();
        const bool may_start = guess_of(id, insts[at]) || (is_last && leads_to_fork(id));
        if (!may_start || tried_sites_.contains(insts[at].site)) continue;
        BoundedRegion region = grow(id, at);
        if (is_worth_copying(region)) return region;
      }
    }
    return std::nullopt;
  }

 private:
  using Bounds = std::set<Value>;
  static constexpr unsigned kMaxDepth = 8;

  static BlockId next(BlockId id) { return block_id(id + 1); }

  // A table's lanes disagree in every block, if they do at all.
  bool depends_on_index(Value predicate) const {
    const Inst* maker = defined_[predicate].inst;
    return !analysis_.is_uniform(predicate) && !is_data_[predicate] && !(maker && maker->op == Op::Table);
  }

  // Says whether a predicate is made of comparisons with uniform bounds, and collects those.
  bool find_bounds(Value predicate, Bounds& bounds, unsigned depth = kMaxDepth) const {
    if (!depends_on_index(predicate)) return !is_data_[predicate];
    const auto [op, x, y] = parts_.of(predicate);
    if (op == Op::And || op == Op::Or || op == Op::Xor)
      return depth && find_bounds(x, bounds, depth - 1) && find_bounds(y, bounds, depth - 1);
    if (!is_order(op) || analysis_.is_uniform(x) == analysis_.is_uniform(y)) return false;
    bounds.insert(parts_.split(analysis_.is_uniform(x) ? x : y).first);
    return true;
  }

  // Where the loop around a block, or else the kernel, ends.
  BlockId end_of_level(BlockId id) const {
    return loops_.header(id) == kNoBlock ? block_id(function_.blocks.size()) : next(loops_.latch(loops_.header(id)));
  }

  // The first block, from `end` on, past which nothing between `first` and it leads, short of leaving first's loop.
  BlockId close(BlockId first, BlockId end) const {
    const BlockId limit = end_of_level(first);
    for (BlockId id = first; id < end; id = next(id)) {
      if (id != first && loops_.is_header(id)) end = std::max(end, end_of_level(id));
      for (const Edge& edge : function_.blocks[id].edges) end = edge.to < limit ? std::max(end, edge.to) : end;
    }
    return end;
  }

  // That a lane is in bounds: it makes the access, stays in the kernel, or runs what the branch would skip.
  std::optional<Guess> guess_of(BlockId id, const Inst& inst) const {
    if (!is_access(inst) && inst.op != Op::Branch && inst.op != Op::ExitIf) return std::nullopt;
    Bounds bounds;
    if (!find_bounds(inst.args[0], bounds) || bounds.empty()) return std::nullopt;
    if (inst.op != Op::Branch) return Guess{inst.args[0], inst.op != Op::ExitIf};
    const std::vector<Edge>& edges = function_.blocks[id].edges;
    const bool skips = std::max(edges[0].to, edges[1].to) == close(id, next(id)) &&
                       std::max(edges[0].to, edges[1].to) < end_of_level(id);
    return skips ? std::optional(Guess{inst.args[0], edges[0].to < edges[1].to}) : std::nullopt;
  }

  bool branches_on_index(BlockId id) const {
    const Inst& last = function_.blocks[id].terminator();
    return last.op == Op::Branch && depends_on_index(last.args[0]);
  }

  // The block whose branch on an index is the only way both round a loop and out of it.
  std::optional<BlockId> counting_test(BlockId header) const {
    const BlockId latch = loops_.latch(header);
    const auto test = block_id(latch - 1);
    if (latch == header || loops_.header(test) != header || !branches_on_index(test)) return std::nullopt;
    for (BlockId id = header; id < test; id = next(id)) {
      for (const Edge& edge : function_.blocks[id].edges) {
        if (edge.to > test || edge.to < header) return std::nullopt;
      }
    }
    const bool stays_in_level = std::ranges::all_of(
        function_.blocks[test].edges, [&](const Edge& edge) { return loops_.contains(loops_.outer(header), edge.to); });
    return stays_in_level ? std::optional(test) : std::nullopt;
  }

  bool has_loop(BlockId first, BlockId end) const {
    return std::ranges::any_of(std::views::iota(size_t{first} + 1, size_t{end}),
                               [&](size_t id) { return loops_.is_header(block_id(id)); });
  }

  // Compilers unroll a loop, and put branches on its count of rounds around the pieces.
  bool is_fork(BlockId id) const {
    if (function_.blocks[id].terminator().op == Op::ExitIf)
      return loops_.header(id) == kNoBlock && guess_of(id, function_.blocks[id].terminator());
    return branches_on_index(id) && has_loop(id, close(id, next(id)));
  }

  bool leads_to_fork(BlockId id) const {
    if (analysis_.flow.diverges[id]) return is_fork(id);
    return next(id) < end_of_level(id) && loops_.is_header(next(id)) && counting_test(next(id));
  }

  // Which values are there at the region's start, or follow cheaply from those that are.
  std::vector<bool> find_computable(const BoundedRegion& region) const {
    std::vector<bool> is_computable(function_.value_count());
    for (auto value = Value(0); value < is_computable.size(); value = Value(value + 1)) {
      const auto [home, maker] = defined_[value];
      is_computable[value] = home == region.first ? !maker || maker < insts_of(region, home).data()
                                                  : home == kNoBlock || dominators_.dominates(home, region.first);
    }
    for (BlockId id = region.first; id < end_of_level(region.first); id = next(id)) {
      for (const Inst& inst : insts_of(region, id)) {
        if (!is_pure(inst.op) || (has(inst.op, kSlow) && !analysis_.is_uniform(inst.result()))) continue;
        is_computable[inst.result()] = std::ranges::all_of(inst.args, [&](Value arg) { return is_computable[arg]; });
      }
    }
    return is_computable;
  }

  std::span<const Inst> insts_of(const BoundedRegion& region, BlockId id) const {
    return std::span(function_.blocks[id].insts).subspan(id == region.first ? region.start : 0);
  }

  void add_shared_indexes(BoundedRegion& region, const std::vector<bool>& is_computable) const {
    for (BlockId id = region.first; id < region.end; id = next(id)) {
      for (const Inst& inst : insts_of(region, id)) {
        const Shape* shape = inst.op == Op::SExt || inst.op == Op::ZExt ? analysis_.shape(inst.result()) : nullptr;
        if (shape && !shape->extensions.empty() && is_computable[inst.args[0]])
          region.shared_indexes.push_back(inst.args[0]);
      }
    }
  }

  // Tests against the same bounds mostly go the same way, so they are all made at the start.
  void add_guesses(BoundedRegion& region, const std::vector<bool>& is_computable) {
    const Inst& first = function_.blocks[region.first].insts[region.start];
    Bounds bounds;
    if (!guess_of(region.first, first)) return;
    find_bounds(first.args[0], bounds);
    for (BlockId id = region.first; id < end_of_level(region.first); id = next(id)) {
      for (const Inst& inst : insts_of(region, id)) {
        const std::optional<Guess> guess = guess_of(id, inst);
        Bounds all = bounds;
        if (!guess || !find_bounds(guess->predicate, all) || all != bounds || !is_computable[guess->predicate])
          continue;
        if (!is_guessed(guess->predicate, region)) region.guesses.push_back(*guess);
        tried_sites_.insert(inst.site);
        region.end = std::max(region.end, inst.op == Op::ExitIf ? end_of_level(region.first) : next(id));
      }
    }
  }

  static bool is_guessed(Value predicate, const BoundedRegion& region) {
    return std::ranges::count(region.guesses, predicate, &Guess::predicate);
  }

  // The region takes in a fork that follows it at once, since what leaves a copy loses its shape.
  void add_forks(BoundedRegion& region) {
    const BlockId limit = end_of_level(region.first);
    BlockId parted_until = region.first;
    const auto add = [&](BlockId fork, BlockId end) {
      region.forks.insert(fork);
      tried_sites_.insert(function_.blocks[fork].terminator().site);
      region.end = close(region.first, std::max(region.end, end));
    };
    for (BlockId id = region.first; id < limit && id <= next(region.end); id = next(id)) {
      const Inst& last = function_.blocks[id].terminator();
      if (id != region.first && loops_.is_header(id)) {
        const std::optional<BlockId> test = counting_test(id);
        if (test && id >= parted_until) add(*test, end_of_level(id));
        id = loops_.latch(id);
      } else if (analysis_.flow.diverges[id] && !is_guessed(last.args[0], region)) {
        if (id >= parted_until && is_fork(id)) {
          add(id, last.op == Op::ExitIf ? limit : next(id));
        } else {
          parted_until = std::max(parted_until, close(id, next(id)));
        }
      }
    }
  }

  BoundedRegion grow(BlockId first, size_t start) {
    BoundedRegion region{first, start, next(first)};
    tried_sites_.insert(function_.blocks[first].insts[start].site);
    const std::vector<bool> is_computable = find_computable(region);
    add_guesses(region, is_computable);
    region.end = close(first, region.end);
    add_forks(region);
    add_shared_indexes(region, is_computable);
    return region;
  }

  bool is_worth_copying(const BoundedRegion& region) const {
    ptrdiff_t accesses = 0;
    for (BlockId id = region.first; id < region.end; id = next(id))
      accesses += std::ranges::count_if(insts_of(region, id), is_access);
    return accesses > 1 || region.end == function_.blocks.size() || has_loop(region.first, region.end);
  }

  const Function& function_;
  const Analysis& analysis_;
  std::set<uint32_t>& tried_sites_;
  Loops loops_;
  Dominators dominators_;
  std::vector<Definition> defined_;
  AddressParts parts_;
  std::vector<bool> is_data_;
};

}  // namespace

std::optional<BoundedRegion> find_bounded_region(const Function& function, const Analysis& analysis,
                                                 std::set<uint32_t>& tried_sites) {
  return RegionFinder(function, analysis, tried_sites).run();
}

}  // namespace softwarp::jit
