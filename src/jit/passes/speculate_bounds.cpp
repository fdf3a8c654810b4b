// Nearly all warps lie wholly inside the data, yet a test of its bounds costs every one its masks, and the shapes of
// what passes through the branch. So a bounded region gets a twin for warps whose lanes agree:
//
//   b0:       branch "surely i < n", twin, general
//   twin:     ...                                      where i < n is a constant
//   fork:     branch "surely j < m", round, other      in place of a loop's test
//   other:    branch "surely j >= m", done, fallback
//   fallback: branch j < m, ...                        on in the general copy, as the original test would go
//   general:  the code as it was
//
// A warp changes copies only with all its lanes, so they part and meet just where they would have.
#include <algorithm>
#include <utility>

#include "ir/passes/passes.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/bounded_regions.hpp"
#include "jit/passes/copies.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class Twinner {
 public:
  Twinner(Function& function, const BoundedRegion& region)
      : function_(function),
        region_(region),
        count_(function.blocks.size()),
        loops_(function),
        defined_(definitions(function)),
        parts_(function),
        b_(function) {}

  void run() {
    const Value holds = test_guesses();
    const BlockId general = split_first_block();
    std::vector<BlockId> originals{general};
    for (size_t id = region_.first + 1; id < region_.end; ++id) originals.push_back(block_id(id));
    if (region_.end < count_ && loops_.contains(loops_.header(region_.first), region_.end))
      originals.push_back(add_meeting_place(originals));

    const size_t first_twin = function_.blocks.size();
    b_.move_to(region_.first);
    b_.branch(holds, to_twin({general}).to, general);
    for (const Guess& guess : region_.guesses) copies_.set(guess.predicate, b_.boolean(guess.outcome));
    for (const BlockId id : originals) twinned_.insert(id);
    for (const BlockId id : originals) {
      if (twins_.contains(id)) copy(id, region_.forks.contains(id == general ? region_.first : id));
    }
    pass_values_on(first_twin);
    put_in_order(originals);
    remove_unreachable_blocks(function_);
    build_ssa(function_);
  }

 private:
  Value surely(Value predicate, bool outcome) {
    return b_.op(Op::Surely, {outcome ? predicate : b_.bit_not(predicate)});
  }

  // At the region's start, for which the builder has room in a block of its own.
  Value compute_early(Value value, Copies& early) {
    const auto [home, maker] = defined_[value];
    const bool is_later = home > region_.first ||
                          (home == region_.first && maker && maker >= &function_.blocks[home].insts[region_.start]);
    if (home == kNoBlock || !is_later || early.of(value) != value) return early.of(value);
    for (const Value arg : maker->args) compute_early(arg, early);
    return early.append(b_, *maker)[0];
  }

  Value test_guesses() {
    b_.move_to(function_.new_block());
    b_.set_site(function_.blocks[region_.first].insts[region_.start].site);
    Copies early;
    for (const Value index : region_.shared_indexes) compute_early(index, early);
    Value holds = b_.boolean(true);
    for (const auto [predicate, outcome] : region_.guesses)
      holds = b_.bit_and(holds, surely(compute_early(predicate, early), outcome));
    return holds;
  }

  // Leaves it open after the test, and gives the block with the rest.
  BlockId split_first_block() {
    Block& head = function_.blocks[region_.first];
    Block& rest = function_.blocks[b_.block()];
    const std::vector<Inst> test =
        std::exchange(rest.insts, {head.insts.begin() + ptrdiff_t(region_.start), head.insts.end()});
    rest.edges = std::exchange(head.edges, {});
    head.insts.resize(region_.start);
    head.insts.insert(head.insts.end(), test.begin(), test.end());
    return b_.block();
  }

  // Each copy's lanes gather in one of these, so that those who come after it join no others.
  BlockId add_meeting_place(const std::vector<BlockId>& originals) {
    const BlockId place = Copies().new_block(function_, region_.end);
    for (const BlockId id : originals) {
      for (Edge& edge : function_.blocks[id].edges) edge.to = edge.to == region_.end ? place : edge.to;
    }
    b_.move_to(place);
    b_.jump(region_.end, function_.blocks[place].params);
    return place;
  }

  Edge to_general(const Edge& edge) const { return {edge.to, copies_.of(edge.args)}; }

  Edge to_twin(const Edge& edge) {
    if (!twins_.contains(edge.to)) twins_[edge.to] = copies_.new_block(function_, edge.to);
    return {twins_[edge.to], copies_.of(edge.args)};
  }

  Edge onward(const Edge& edge) { return twinned_.contains(edge.to) ? to_twin(edge) : to_general(edge); }

  void go_on_in(BlockId block) {
    b_.move_to(block);
    twin_order_.push_back(block);
  }

  void copy(BlockId id, bool is_fork) {
    const Block original = function_.blocks[id];
    go_on_in(twins_[id]);
    for (size_t i = 0; i + 1 < original.insts.size(); ++i) {
      const Inst& inst = original.insts[i];
      const bool is_guessed = inst.result_count && function_.is_constant(copies_.of(inst.result()));
      if (!is_guessed) copies_.append(b_, inst);
    }
    if (is_fork) return fork(original);
    copies_.append(b_, original.terminator());
    std::vector<Edge> edges;
    for (const Edge& edge : original.edges) edges.push_back(onward(edge));
    function_.blocks[b_.block()].edges = std::move(edges);
  }

  // So that what leaves a loop is the index, which has a shape, and not a vector of predicates.
  Value compare_again(Value predicate, unsigned depth = 4) {
    const auto [op, x, y] = parts_.of(predicate);
    if (is_order(op) || op == Op::Eq || op == Op::Ne) return b_.op(op, {copies_.of(x), copies_.of(y)});
    if (!depth || (op != Op::And && op != Op::Or && op != Op::Xor)) return copies_.of(predicate);
    return b_.op(op, {compare_again(x, depth - 1), compare_again(y, depth - 1)});
  }

  // The nearer way first: it stays in the loop.
  void fork(const Block& original) {
    const Inst& last = original.terminator();
    const size_t nearer = original.edges.back().to < original.edges.front().to;
    b_.set_site(last.site);
    for (size_t i = 0; i < original.edges.size(); ++i) {
      const size_t way = i ^ nearer;
      const Edge together = onward(original.edges[way]);
      const BlockId otherwise = function_.new_block();
      b_.branch(surely(compare_again(last.args[0]), last.op == Op::Branch && way == 0), together.to, otherwise);
      function_.blocks[b_.block()].edges[0] = together;
      go_on_in(otherwise);
    }
    fall_back(original);
  }

  // A loop can only be entered at its header, so the way there from its test is copied too.
  void fall_back(const Block& original) {
    const BlockId from = b_.block();
    b_.effect(original.terminator().op, {compare_again(original.terminator().args[0])});
    for (const Edge& edge : original.edges) {
      const bool is_latch = edge.to < count_ && loops_.header(edge.to) != loops_.header(region_.first) &&
                            loops_.latch(loops_.header(edge.to)) == edge.to;
      const Edge general = {is_latch ? copy_latch(edge.to) : edge.to, copies_.of(edge.args)};
      function_.blocks[from].edges.push_back(general);
    }
  }

  BlockId copy_latch(BlockId latch) {
    const Block original = function_.blocks[latch];
    Copies own = copies_;
    go_on_in(own.new_block(function_, latch));
    for (const Inst& inst : original.insts) own.append(b_, inst);
    function_.blocks[b_.block()].edges = {{original.edges[0].to, own.of(original.edges[0].args)}};
    return b_.block();
  }

  // Outside the twin, a value of the region may have been made by either copy. A variable carries it.
  void pass_values_on(size_t first_twin) {
    const std::vector<Definition> defined = definitions(function_);
    std::unordered_map<Value, Variable> variables;
    std::vector<std::vector<Inst>> reads(first_twin);
    std::vector<std::vector<Inst>> writes(function_.blocks.size());
    for (size_t id = 0; id < first_twin; ++id) {
      for_each_use(function_.blocks[id], [&](Value& value) {
        const BlockId home = defined[value].block;
        if (home == id || !twins_.contains(home)) return;
        const Type type = function_.type(value);
        if (!variables.contains(value)) {
          const Variable variable = variables[value] = function_.new_variable(type);
          writes[home].push_back({.op = Op::Write, .attribute = variable, .args = {value}});
          writes[twins_[home]].push_back({.op = Op::Write, .attribute = variable, .args = {copies_.of(value)}});
        }
        reads[id].push_back({Op::Read, 1, function_.new_value(type), 0, variables[value], {}});
        value = reads[id].back().result();
      });
    }
    for (size_t id = 0; id < function_.blocks.size(); ++id) {
      std::vector<Inst>& insts = function_.blocks[id].insts;
      if (id < first_twin) insts.insert(insts.begin(), reads[id].begin(), reads[id].end());
      insts.insert(insts.end() - 1, writes[id].begin(), writes[id].end());
    }
  }

  // The twin goes ahead of where lanes may leave or split, and so needs no masks for that either.
  void put_in_order(const std::vector<BlockId>& originals) {
    std::vector<BlockId> order;
    for (size_t id = 0; id <= region_.first; ++id) order.push_back(block_id(id));
    order.insert(order.end(), twin_order_.begin(), twin_order_.end());
    order.insert(order.end(), originals.begin(), originals.end());
    for (size_t id = region_.end; id < count_; ++id) order.push_back(block_id(id));
    renumber_blocks(function_, order);
  }

  Function& function_;
  const BoundedRegion& region_;
  size_t count_;  // of blocks, at first
  Loops loops_;
  std::vector<Definition> defined_;
  AddressParts parts_;
  Rewriter b_;
  Copies copies_;
  std::set<BlockId> twinned_;
  std::unordered_map<BlockId, BlockId> twins_;
  std::vector<BlockId> twin_order_;
};

bool are_guesses_made_together(const Function& function, const Flow& flow) {
  for (size_t id = 0; id < function.blocks.size(); ++id) {
    const bool guesses = std::ranges::count(function.blocks[id].insts, Op::Surely, &Inst::op);
    if (guesses && (!flow.waiting[id].empty() || id >= flow.first_split)) return false;
  }
  return true;
}

std::set<uint32_t> sites_of_gathers(const Function& function, const Analysis& analysis) {
  std::set<uint32_t> sites;
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      if (!is_access(inst)) continue;
      const Shape* shape = analysis.shape(inst.args[1]);
      if (!shape || shape->group_count() > kMaxBases) sites.insert(inst.site);
    }
  }
  return sites;
}

}  // namespace

void speculate_bounds(Function& function, const Specialization& specialization) {
  constexpr size_t kMaxCopied = 1200;  // instructions, in all
  constexpr unsigned kMaxTries = 12;
  const size_t limit = count_instructions(function) + kMaxCopied;
  std::set<uint32_t> tried_sites;
  for (unsigned tries = 0; tries < kMaxTries; ++tries) {
    const Analysis before(function, specialization);
    const std::optional<BoundedRegion> region = find_bounded_region(function, before, tried_sites);
    if (!region) return;
    Function twinned = function;
    Twinner(twinned, *region).run();
    simplify(twinned);
    form_lcssa(twinned);
    const Analysis after(twinned, specialization);
    const bool keeps_shapes =
        std::ranges::includes(sites_of_gathers(function, before), sites_of_gathers(twinned, after));
    if (keeps_shapes && count_instructions(twinned) <= limit && are_guesses_made_together(twinned, after.flow))
      function = std::move(twinned);
  }
}

}  // namespace softwarp::jit
