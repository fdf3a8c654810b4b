// A round of a loop costs as much for a few lanes as for all. So where the data decides when each lane leaves, the last
// few go on one after the other, in a copy of the loop that holds only uniform values and so becomes scalar code.
//
// No program can tell: if the loop writes anything that another lane could see, only the very last lane does this.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "jit/passes/accesses.hpp"
#include "jit/passes/copies.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

constexpr size_t kMaxCopied = 400;  // instructions

bool is_free(const Inst& inst) { return inst.args.empty() && info(inst.op).effect == Effect::Pure; }

bool needs_no_other_lane(const Inst& inst) {
  constexpr Op kOps[] = {Op::Load, Op::Store, Op::Atomic, Op::Trap, Op::Note, Op::Jump, Op::Branch, Op::ExitIf};
  return is_free(inst) || info(inst.op).effect == Effect::Lanewise || std::ranges::count(kOps, inst.op);
}

bool shows_its_order(const Inst& inst) {
  return (inst.op == Op::Store || inst.op == Op::Atomic) && inst.attribute.as<Access>().space != Space::Local;
}

class Loop {
 public:
  Loop(Function& function, const Analysis& analysis, const AddressParts& addresses, BlockId header, BlockId latch)
      : function_(function), analysis_(analysis), addresses_(addresses), header_(header), latch_(latch), b_(function) {}

  // How few lanes are better off alone, or 0.
  unsigned threshold(Machine machine) const {
    if (!may_be_copied() || !ends_by_data()) return 0;
    // A round's cost, in scalar instructions. Without gathers, vectors are hardly slower than one lane.
    size_t alone = 4;
    std::set<Value> scattered;  // neighbouring accesses will be merged
    for (const Inst& inst : insts()) {
      alone += inst.result_count || is_access(inst);
      if (is_access(inst) && !is_regular(inst.args[1])) scattered.insert(addresses_.split(inst.args[1]).first);
    }
    if (scattered.empty()) return 0;
    const size_t together = (alone / 2 + scattered.size() * kWarpSize) * machine.parts();
    const size_t lanes = std::min<size_t>(together / alone, kWarpSize);
    return std::ranges::any_of(insts(), shows_its_order) ? 1 : lanes;
  }

  void add_copy(unsigned threshold) {
    std::vector<Inst> start = take_free_instructions();
    b_.set_site(function_.blocks[header_].terminator().site);
    const BlockId entry = function_.new_block();
    write_turns(entry);

    const BlockId body = function_.new_block();
    function_.blocks[body].insts = std::exchange(function_.blocks[header_].insts, std::move(start));
    function_.blocks[body].edges = std::move(function_.blocks[header_].edges);
    b_.move_to(header_);
    b_.branch(b_.le_u(b_.op(Op::Popc, {b_.op(Op::ActiveMask, {})}), threshold), entry, body);
  }

 private:
  std::ranges::iota_view<size_t, size_t> ids() const { return std::views::iota(size_t{header_}, size_t{latch_} + 1); }
  bool contains(BlockId id) const { return header_ <= id && id <= latch_; }
  std::span<const Block> blocks() const { return std::span(function_.blocks).subspan(header_, ids().size()); }

  std::vector<Inst> insts() const {
    std::vector<Inst> all;
    for (const Block& block : blocks()) std::ranges::remove_copy_if(block.insts, std::back_inserter(all), is_free);
    return all;
  }

  bool is_regular(Value value) const {
    return analysis_.shape(value) && analysis_.shape(value)->group_count() <= kMaxBases;
  }

  bool may_be_copied() const {
    // What comes back from the copy has no shape.
    const auto loses_shapes = [&](const Edge& edge) {
      return !contains(edge.to) &&
             std::ranges::any_of(function_.blocks[edge.to].params, [&](Value param) { return analysis_.shape(param); });
    };
    size_t size = 0;
    return std::ranges::all_of(blocks(), [&](const Block& block) {
      size += block.insts.size();
      return size <= kMaxCopied && std::ranges::all_of(block.insts, needs_no_other_lane) &&
             std::ranges::none_of(block.edges, loses_shapes);
    });
  }

  // Lanes that compare only regular values, as in a grid-stride loop, leave at nearly the same time.
  bool ends_by_data() const {
    std::set<Value> comparisons;
    const auto is_foreseen = [&](Value value) { return is_regular(value) || comparisons.contains(value); };
    for (const Inst& inst : insts()) {
      if (info(inst.op).effect == Effect::Lanewise && function_.type(inst.result()) == Type::B1 &&
          std::ranges::all_of(inst.args, is_foreseen)) {
        comparisons.insert(inst.result());
      }
    }
    return std::ranges::any_of(blocks(), [&](const Block& block) {
      const bool leaves = block.terminator().op == Op::ExitIf ||
                          std::ranges::any_of(block.edges, [&](const Edge& edge) { return !contains(edge.to); });
      return leaves && !std::ranges::all_of(block.terminator().args, is_foreseen);
    });
  }

  // They serve the copy too, and perhaps the code after the loop.
  std::vector<Inst> take_free_instructions() {
    std::vector<Inst> taken;
    for (const size_t id : ids()) {
      std::ranges::copy_if(function_.blocks[id].insts, std::back_inserter(taken), is_free);
      std::erase_if(function_.blocks[id].insts, is_free);
    }
    return taken;
  }

  // What the lanes bring to a round, and differ in.
  std::set<Value> find_inputs() const {
    std::set<Value> inputs;
    for (const size_t id : ids()) for_each_use(function_.blocks[id], [&](Value value) { inputs.insert(value); });
    for (const size_t id : ids()) {
      for (const Value param : function_.blocks[id].params) inputs.erase(param);
      for (const Inst& inst : function_.blocks[id].insts) {
        for (unsigned i = 0; i < inst.result_count; ++i) inputs.erase(inst.result(i));
      }
    }
    inputs.insert(function_.blocks[header_].params.begin(), function_.blocks[header_].params.end());
    std::erase_if(inputs, [&](Value value) { return analysis_.is_uniform(value); });
    return inputs;
  }

  // Each value of the original has a stash of its own.
  uint32_t stash_of(Value name) { return stashes_.try_emplace(name, stashes_.size()).first->second; }

  // With no lane, these are for the whole warp.
  void stash(Value name, Value value, std::optional<Value> lane = std::nullopt) {
    std::vector<Value> args{b_.resize(value, std::max(b_.type(value), Type::B32))};
    if (lane) args.push_back(*lane);
    b_.effect(Op::Stash, std::move(args), stash_of(name));
  }
  Value unstash(Value name, std::optional<Value> lane = std::nullopt) {
    const Type type = b_.type(name);
    const Type held = std::max(type, Type::B32);
    const Value value =
        lane ? b_.emit(Op::Unstash, held, {*lane}, stash_of(name)) : b_.emit(Op::Unstash, held, {}, stash_of(name));
    return type == Type::B1 ? b_.ne(value, 0U) : b_.resize(value, type);
  }

  void write_turns(BlockId entry) {
    const BlockId turn = function_.new_block();
    const BlockId next = function_.new_block();
    const BlockId done = function_.new_block();
    const std::set<Value> inputs = find_inputs();
    b_.move_to(entry);
    for (const Value input : inputs) stash(input, input);
    b_.jump(turn, {b_.op(Op::ActiveMask, {})});

    b_.move_to(turn);
    const Value left = function_.blocks[turn].params.emplace_back(function_.new_value(Type::B32));
    const Value others = b_.bit_not(left);
    const Value lane = b_.op(Op::Popc, {b_.bit_and(b_.sub(left, 1), others)});
    Copies copies;
    for (const Value input : inputs) copies.set(input, unstash(input, lane));
    const std::vector<Value> arriving = copies.of(function_.blocks[header_].params);
    const BlockId first = write_copy(copies, lane, next);
    b_.move_to(turn);
    b_.jump(first, arriving);

    b_.move_to(next);
    const Value rest = b_.bit_and(left, b_.sub(left, 1));
    b_.branch(b_.ne(rest, 0U), turn, done);
    function_.blocks[next].edges[0].args = {rest};

    b_.move_to(done);
    send_lanes_on();
  }

  BlockId write_copy(Copies& copies, Value lane, BlockId next) {
    const auto first = block_id(function_.blocks.size());
    const auto copy_of = [&](size_t id) { return block_id(first + id - header_); };
    for (const size_t id : ids()) copies.new_block(function_, block_id(id));
    for (const size_t id : ids()) {
      Block block = function_.blocks[id];
      if (block.terminator().op == Op::ExitIf) {
        block.terminator().op = Op::Branch;
        block.edges.insert(block.edges.begin(), {exit_block()});
      }
      b_.move_to(copy_of(id));
      for (const Inst& inst : block.insts) {
        const std::vector<Value> results = copies.append(b_, inst);
        if (inst.op != Op::Atomic) continue;
        stash(inst.result(), results[0]);
        copies.set(inst.result(), unstash(inst.result(), lane));
      }
      for (Edge& edge : block.edges) {
        edge.args = copies.of(edge.args);
        edge = contains(edge.to) ? Edge{copy_of(edge.to), edge.args} : Edge{write_leaving(edge, lane, next)};
      }
      function_.blocks[copy_of(id)].edges = std::move(block.edges);
    }
    return first;
  }

  BlockId exit_block() {
    if (exit_ == kNoBlock) Builder(function_, exit_ = function_.new_block()).effect(Op::Exit, {});
    return exit_;
  }

  // Notes where the lane is bound, and with what.
  BlockId write_leaving(const Edge& edge, Value lane, BlockId next) {
    b_.move_to(function_.new_block());
    targets_.insert(edge.to);
    stash(way_, b_.u32(edge.to), lane);
    for (size_t i = 0; i < edge.args.size(); ++i) stash(function_.blocks[edge.to].params[i], edge.args[i], lane);
    b_.jump(next);
    return b_.block();
  }

  // The stashes are emptied before the lanes part, since those that run first may fill them again.
  void send_lanes_on() {
    const Value way = unstash(way_);
    std::vector<Edge> edges;
    for (const BlockId target : targets_) {
      Edge& edge = edges.emplace_back(target, function_.blocks[target].params);
      for (Value& arg : edge.args) arg = unstash(arg);
    }
    for (const Edge& edge : std::span(edges).first(edges.size() - 1)) {
      const BlockId otherwise = function_.new_block();
      b_.branch(b_.eq(way, edge.to), edge.to, otherwise);
      function_.blocks[b_.block()].edges[0] = edge;
      b_.move_to(otherwise);
    }
    b_.jump(edges.back().to, edges.back().args);
  }

  Function& function_;
  const Analysis& analysis_;
  const AddressParts& addresses_;
  const BlockId header_;
  const BlockId latch_;
  Rewriter b_;
  std::map<Value, uint32_t> stashes_;
  std::set<BlockId> targets_;
  BlockId exit_ = kNoBlock;
  const Value way_ = function_.new_value(Type::B32);  // names the stash of each lane's target
};

}  // namespace

bool scalarize_stragglers(Function& function, const Analysis& analysis, Machine machine) {
  const Loops loops(function);
  const AddressParts addresses(function);
  const size_t count = function.blocks.size();
  for (auto id = block_id(0); id < count; id = block_id(id + 1)) {
    if (!loops.is_header(id)) continue;
    Loop loop(function, analysis, addresses, id, loops.latch(id));
    if (const unsigned threshold = loop.threshold(machine)) loop.add_copy(threshold);
  }
  return function.blocks.size() > count;
}

}  // namespace softwarp::jit
