// Kernels turn a thread's number into a row and a column by dividing, after which no address has a useful shape. But in
// most warps all lanes get one row. So the code from such a division on gets a twin, which guesses that they do:
//
//   b0: jump twin
//   twin:     %row = the quotient of the least index;  branch "all lanes have that", rest, general
//   rest:     ...                                      where %row is uniform, and the column rises with the lane
//   general:  the code as it was
//
// Until the twin changes anything, it may make further guesses, and give up at any of them.
#include <algorithm>
#include <numeric>
#include <set>

#include "ir/passes/passes.hpp"
#include "jit/passes/copies.hpp"
#include "jit/passes/passes.hpp"
#include "jit/passes/quotients.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

struct Place {
  BlockId block;
  size_t index;
};

// Puts the blocks from `first_new` on after the given one.
void move_new_blocks(Function& function, size_t first_new, BlockId after) {
  std::vector<BlockId> order;
  for (size_t id = 0; id < function.blocks.size(); ++id) order.push_back(block_id(id));
  std::rotate(order.begin() + after + 1, order.begin() + ptrdiff_t(first_new), order.end());
  renumber_blocks(function, order);
}

// Moves a block's instructions from a place on to a new block after it, and leaves the old one open.
void split(Function& function, Place place) {
  const BlockId rest = function.new_block();
  Block& head = function.blocks[place.block];
  function.blocks[rest].insts.assign(head.insts.begin() + ptrdiff_t(place.index), head.insts.end());
  function.blocks[rest].edges = std::exchange(head.edges, {});
  head.insts.resize(place.index);
  move_new_blocks(function, rest, place.block);
}

// So that two copies of a loop's body can share its one way back.
void give_own_latch(Function& function, BlockId latch) {
  const Edge back = function.blocks[latch].edges[0];
  Copies copies;
  const BlockId own = copies.new_block(function, back.to);
  Builder b(function, own);
  b.set_site(function.blocks[latch].terminator().site);
  b.jump(back.to, function.blocks[own].params);
  function.blocks[latch].edges[0].to = own;
  move_new_blocks(function, own, latch);
}

class Speculator {
 public:
  Speculator(Function& function, const Specialization& specialization)
      : function_(function), specialization_(specialization) {}

  void run() {
    const auto may_divide = [](const Inst& inst) {
      return has(inst.op, kDivides) || inst.op == Op::MulHiS || inst.op == Op::MulHiU || inst.op == Op::ShrU;
    };
    if (!has_any(function_, may_divide)) return;
    for (unsigned twins = 0; twins < kMaxTwins; ++twins) {
      const std::optional<Place> start = find_start();
      if (!start) return;
      const auto first = block_id(start->block + 1);
      const size_t end = make_twin(*start);
      const size_t blocks_after = function_.blocks.size() - end;
      for (unsigned guesses = 0; guesses < kMaxGuesses; ++guesses) {
        if (!guess_once(first, block_id(function_.blocks.size() - blocks_after))) break;
      }
      remove_dead_code(function_);
    }
  }

 private:
  static constexpr unsigned kMaxTwins = 3;
  static constexpr unsigned kMaxGuesses = 16;
  static constexpr size_t kMaxCopied = 500;  // instructions, in all

  // Compilers put a 32-bit division beside each 64-bit one, for operands that fit. Says which edge leads to it.
  std::optional<size_t> way_to_narrow_division(const Block& block, const Quotients& quotients) const {
    if (block.terminator().op != Op::Branch) return std::nullopt;
    const auto division_after = [&](size_t way, Type type) -> const Inst* {
      const std::vector<Inst>& insts = function_.blocks[block.edges[way].to].insts;
      const auto found = std::ranges::find_if(insts, [](const Inst& inst) { return has(inst.op, kDivides); });
      return found != insts.end() && function_.type(found->result()) == type ? &*found : nullptr;
    };
    for (const size_t way : {0, 1}) {
      const Inst* narrow = division_after(way, Type::B32);
      if (narrow && division_after(1 - way, Type::B64) && quotients.is_promising(*narrow)) return way;
    }
    return std::nullopt;
  }

  // What follows a block until its loop goes round, or the kernel ends.
  std::vector<BlockId> region_from(BlockId start) const {
    const Dominators dominators(function_);
    const Loops loops(function_);
    std::vector<BlockId> region;
    for (BlockId id = start; id < function_.blocks.size() && loops.contains(loops.header(start), id);
         id = block_id(id + 1)) {
      if (dominators.dominates(start, id)) region.push_back(id);
    }
    return region;
  }

  bool may_copy(Place start) const {
    const Loops loops(function_);
    const std::vector<BlockId> region = region_from(start.block);
    size_t size = 0;
    for (const BlockId id : region) {
      const Block& block = function_.blocks[id];
      size += block.insts.size();
      if (block.terminator().op == Op::Suspend) return false;
      for (const Edge& edge : block.edges) {
        if (edge.to > region.back() && loops.is_header(edge.to)) return false;  // which only one edge may enter
      }
    }
    return copied_ + size - start.index <= kMaxCopied;
  }

  // Copies of one PTX instruction get one chance between them. The first is that of whole warps.
  std::optional<Place> find_start() {
    const Analysis analysis(function_, specialization_);
    const Quotients quotients(function_, analysis);
    for (auto id = block_id(0); id < function_.blocks.size(); id = block_id(id + 1)) {
      const Block& block = function_.blocks[id];
      for (size_t i = 0; i < block.insts.size(); ++i) {
        const bool is_last = i + 1 == block.insts.size();
        const bool is_wanted =
            is_last ? way_to_narrow_division(block, quotients).has_value() : quotients.is_promising(block.insts[i]);
        if (!is_wanted || !tried_sites_.insert(block.insts[i].site).second) continue;
        if (may_copy({id, i})) return Place{id, i};
        if (++refusals_ == kMaxGuesses) return std::nullopt;
      }
    }
    return std::nullopt;
  }

  // Gives the number of the general copy's first block, where the twin ends.
  size_t make_twin(Place start) {
    const Loops loops(function_);
    const BlockId header = loops.header(start.block);
    if (header != kNoBlock) give_own_latch(function_, loops.latch(header));
    split(function_, start);
    const auto general = block_id(start.block + 1);
    Builder(function_, start.block).jump(general);
    std::vector<BlockId> region = region_from(general);
    if (header != kNoBlock) std::erase(region, Loops(function_).latch(header));

    const size_t first_new = function_.blocks.size();
    Copies copies;
    std::unordered_map<BlockId, BlockId> twins;
    for (const BlockId id : region) twins[id] = copies.new_block(function_, id);
    Rewriter b(function_);
    for (const BlockId id : region) {
      Block original = function_.blocks[id];
      copied_ += original.insts.size();
      b.move_to(twins[id]);
      for (const Inst& inst : original.insts) copies.append(b, inst);
      for (Edge& edge : original.edges)
        edge = {twins.contains(edge.to) ? twins[edge.to] : edge.to, copies.of(edge.args)};
      function_.blocks[twins[id]].edges = std::move(original.edges);
    }
    // Every twin begins with a guess, but until that is made, this keeps the general copy reachable.
    function_.blocks[start.block].insts.pop_back();
    b.move_to(start.block);
    b.branch(b.boolean(true), twins[general], general);
    move_new_blocks(function_, first_new, start.block);
    return general + region.size();
  }

  static bool may_repeat(const Inst& inst) {
    if (inst.op == Op::Load) return inst.attribute.as<Access>().order == Order::Weak;
    return inst.op == Op::Trap || info(inst.op).effect == Effect::Terminates || !has_side_effects(inst.op);
  }

  // Looks through the twin for as long as it could start again in the general copy, with the same lanes.
  bool guess_once(BlockId first, BlockId general) {
    const Analysis analysis(function_, specialization_);
    const Quotients quotients(function_, analysis);
    const Loops loops(function_);
    for (BlockId id = first; id < general && !loops.is_header(id); id = block_id(id + 1)) {
      const Block& block = function_.blocks[id];
      const bool has_all_lanes = analysis.flow.waiting[id] == analysis.flow.waiting[first];
      for (size_t i = 0; i < block.insts.size(); ++i) {
        const Inst& inst = block.insts[i];
        if (!may_repeat(inst)) return false;
        if (!has_all_lanes || guessed_.contains(inst.result()) || !is_worth_guessing(inst, quotients)) continue;
        guess_quotient({id, i}, quotients, general);
        return true;
      }
      if (const std::optional<size_t> way = way_to_narrow_division(block, quotients); way && has_all_lanes) {
        guess_way(id, *way, general);
        return true;
      }
      const bool may_leave = block.terminator().op != Op::Jump && block.terminator().op != Op::Branch;
      const bool may_pass = std::ranges::any_of(block.edges, [&](const Edge& edge) { return edge.to > general; });
      if ((may_leave || may_pass) && (analysis.flow.diverges[id] || !has_all_lanes)) return false;
    }
    return false;
  }

  // A signed division by multiplying also takes the product's sign.
  bool is_worth_guessing(const Inst& inst, const Quotients& quotients) const {
    const bool takes_sign =
        inst.op == Op::ShrU && function_.equals(inst.args[1], width(function_.type(inst.result())) - 1);
    return takes_sign ? quotients.dividend(inst).has_value() : quotients.is_promising(inst);
  }

  void guess_quotient(Place place, const Quotients& quotients, BlockId general) {
    const Inst inst = function_.blocks[place.block].insts[place.index];
    tried_sites_.insert(inst.site);
    guessed_.insert(inst.result());
    split(function_, {place.block, place.index + 1});
    Builder b(function_, place.block);
    b.set_site(inst.site);
    const auto [holds, result] = quotients.guess(b, inst);
    b.branch(holds, block_id(place.block + 1), block_id(general + 1));
    for (size_t id = place.block + 1; id <= general; ++id)
      for_each_use(function_.blocks[id],
                   [&, known = result](Value& used) { used = used == inst.result() ? known : used; });
  }

  void guess_way(BlockId id, size_t way, BlockId general) {
    Block& block = function_.blocks[id];
    const Inst last = block.terminator();
    const Edge narrow = block.edges[way];
    tried_sites_.insert(last.site);
    for (const Edge& edge : block.edges) {
      for (const Inst& inst : function_.blocks[edge.to].insts) tried_sites_.insert(inst.site);
    }
    block.insts.pop_back();
    Builder b(function_, id);
    b.set_site(last.site);
    const Value goes_wide = way ? last.args[0] : b.bit_not(last.args[0]);
    b.branch(b.eq(b.op(Op::Vote, {goes_wide}), 0U), narrow.to, general);
    function_.blocks[id].edges[0] = narrow;
    remove_unreachable_blocks(function_);
  }

  Function& function_;
  const Specialization& specialization_;
  std::set<uint32_t> tried_sites_;
  std::set<Value> guessed_;
  size_t copied_ = 0;
  unsigned refusals_ = 0;
};

}  // namespace

void speculate_quotients(Function& function, const Specialization& specialization) {
  Speculator(function, specialization).run();
}

}  // namespace softwarp::jit
