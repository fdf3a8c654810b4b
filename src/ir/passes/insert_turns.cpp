// The engines run each warp from barrier to barrier. On a GPU, warps leave a barrier together and drift apart slowly,
// so a race between two accesses that lie far apart in the code goes the same way every time:
//
//   total = slots[lane];      every warp reads ...
//   ... shuffles, a loop ...
//   slots[warp] = next;       ... long before any warp writes
//
// A Turn between the two gives that order here too. It stands only where warps are as whole as at a barrier near by,
// since elsewhere it would split them.
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <utility>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

// In instructions, or what takes a GPU as long.
constexpr int kFar = 48;
// Later than this after a barrier, a GPU's warps have drifted apart too.
constexpr int kMaxTurns = 2;

enum Use : uint8_t { kLoad, kStore, kAtomic, kUses };

std::optional<Use> shared_use(const Inst& inst) {
  if (inst.op != Op::Load && inst.op != Op::Store && inst.op != Op::Atomic) return std::nullopt;
  const auto access = inst.attribute.as<Access>();
  if (access.async || access.invariant || (access.space != Space::Shared && access.space != Space::Generic))
    return std::nullopt;
  if (inst.op == Op::Atomic) return kAtomic;
  return inst.op == Op::Load ? kLoad : kStore;
}

bool gathers_warps(const Inst& inst) { return inst.op == Op::Barrier || inst.op == Op::Suspend; }

int duration(const Inst& inst) {
  if (inst.op == Op::Note) return 0;
  if (inst.op == Op::Load || inst.op == Op::Atomic)
    return inst.attribute.as<Access>().space == Space::Global ? kFar : 1;
  if (inst.op == Op::Sync) return gives_value(inst.attribute.as<Collective>()) ? kFar : 1;
  return inst.op == Op::Routine || has(inst.op, kSlow) ? kFar : 1;
}

// How far away the furthest use of each kind is, in one direction, with no barrier between.
class Distances {
 public:
  void add(Use use) { of_[use] = std::max(of_[use], 0); }
  void move(int by) {
    for (int& distance : of_) distance = distance == kNone ? kNone : std::min(distance + by, kFar);
  }
  void pass(const Inst& inst) {
    if (gathers_warps(inst)) *this = {};
    move(duration(inst));
    if (const std::optional<Use> use = shared_use(inst)) add(*use);
  }
  void merge(const Distances& other) {
    for (size_t use = 0; use < kUses; ++use) of_[use] = std::max(of_[use], other.of_[use]);
  }

  // Stores to different places follow each other in every kernel that loads tiles, so only unlike uses count.
  bool races_with(const Distances& ahead) const {
    for (size_t first = 0; first < kUses; ++first) {
      for (size_t second = 0; second < kUses; ++second) {
        const bool are_there = of_[first] != kNone && ahead.of_[second] != kNone;
        if (first != second && are_there && of_[first] + ahead.of_[second] >= kFar) return true;
      }
    }
    return false;
  }

 private:
  static constexpr int kNone = -1;
  std::array<int, kUses> of_{kNone, kNone, kNone};
};

// Lanes may be elsewhere while a block runs only if a forward edge leads past it. If every such edge leads past a
// barrier of its loop too, the block is as good as that barrier. So is one outside all loops that no edge passes.
std::vector<bool> find_whole_blocks(const Function& function, const Loops& loops) {
  const size_t count = function.blocks.size();
  std::vector<size_t> barriers_before(count + 1);
  std::vector<std::vector<std::pair<size_t, size_t>>> starting(count + 1), ending(count);
  for (auto id = block_id(0); id < count; id = block_id(id + 1)) {
    const Block& block = function.blocks[id];
    barriers_before[id + 1] = barriers_before[id] + std::ranges::count(block.insts, Op::Barrier, &Inst::op);
    for (const Edge& edge : block.edges) {
      size_t first = id + 1;  // lanes that leave a loop wait during all of its later rounds
      for (BlockId loop = loops.header(id); !loops.contains(loop, edge.to); loop = loops.outer(loop)) first = loop;
      if (first >= edge.to) continue;
      starting[first].emplace_back(first, edge.to);
      ending[edge.to].emplace_back(first, edge.to);
    }
  }
  std::vector<bool> is_whole(count);
  std::multiset<size_t> firsts, ends;  // of the ranges that the edges past this block skip
  for (auto id = block_id(0); id < count; id = block_id(id + 1)) {
    for (const auto& [first, end] : ending[id]) {
      firsts.erase(firsts.find(first));
      ends.erase(ends.find(end));
    }
    for (const auto& [first, end] : starting[id]) {
      firsts.insert(first);
      ends.insert(end);
    }
    const BlockId loop = loops.header(id);
    size_t first = loop == kNoBlock ? 0 : size_t{loop};
    size_t end = loop == kNoBlock ? count : loops.latch(loop) + 1;
    if (!firsts.empty()) {
      first = std::max(first, *firsts.rbegin());
      end = std::min(end, *ends.begin());
    }
    is_whole[id] = barriers_before[end] > barriers_before[first] || (loop == kNoBlock && firsts.empty());
  }
  return is_whole;
}

class TurnFinder {
 public:
  explicit TurnFinder(const Function& function)
      : function_(function),
        loops_(function),
        is_whole_(find_whole_blocks(function, loops_)),
        ahead_(function.blocks.size()),
        arriving_(function.blocks.size()) {}

  // For each block, the instructions that a Turn goes before.
  std::vector<std::vector<size_t>> run() {
    for (size_t id = function_.blocks.size(); id-- > 0;) look_ahead(block_id(id));
    std::vector<std::vector<size_t>> turns(function_.blocks.size());
    // The second sweep knows what comes round each loop.
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (size_t id = 0; id < turns.size(); ++id) turns[id] = visit(block_id(id));
    }
    return turns;
  }

 private:
  struct State {
    Distances behind;
    int turns = 0;  // since the last barrier
  };

  int time_at_start(BlockId id) const { return loops_.is_header(id) && !is_whole_[id] ? kFar : 0; }

  // The uses that follow a block before there is another place for a Turn.
  Distances after(BlockId id) const {
    Distances ahead;
    for (const Edge& edge : function_.blocks[id].edges) {
      if (edge.to > id) ahead.merge(ahead_[edge.to]);
    }
    return ahead;
  }

  void look_ahead(BlockId id) {
    if (is_whole_[id]) return;
    const std::vector<Inst>& insts = function_.blocks[id].insts;
    ahead_[id] = after(id);
    std::for_each(insts.rbegin(), insts.rend(), [&](const Inst& inst) { ahead_[id].pass(inst); });
    ahead_[id].move(time_at_start(id));
  }

  std::vector<size_t> visit(BlockId id) {
    const Block& block = function_.blocks[id];
    State state = std::exchange(arriving_[id], {});
    state.behind.move(time_at_start(id));
    std::vector<size_t> turns;
    for (size_t i = 0; i < block.insts.size(); ++i) {
      const Inst& inst = block.insts[i];
      Distances ahead;
      if (const std::optional<Use> use = shared_use(inst)) ahead.add(*use);
      if (&inst == &block.terminator() && !gathers_warps(inst)) ahead = after(id);
      if (is_whole_[id] && state.turns < kMaxTurns && state.behind.races_with(ahead)) {
        turns.push_back(i);
        state = {.turns = state.turns + 1};
      }
      if (gathers_warps(inst)) state.turns = 0;
      state.behind.pass(inst);
    }
    for (const Edge& edge : block.edges) {
      arriving_[edge.to].behind.merge(state.behind);
      arriving_[edge.to].turns = std::max(arriving_[edge.to].turns, state.turns);
    }
    return turns;
  }

  const Function& function_;
  const Loops loops_;
  const std::vector<bool> is_whole_;
  std::vector<Distances> ahead_;  // from the start of each block that is not whole
  std::vector<State> arriving_;
};

void insert_turn(Function& function, BlockId id, size_t before) {
  const BlockId rest = function.new_block();
  Block& block = function.blocks[id];
  const auto cut = block.insts.begin() + ptrdiff_t(before);
  function.blocks[rest].insts.assign(std::make_move_iterator(cut), std::make_move_iterator(block.insts.end()));
  function.blocks[rest].edges = std::exchange(block.edges, {{rest, {}}});
  block.insts.resize(before);
  Builder b(function, id);
  b.set_site(function.blocks[rest].insts[0].site);
  b.effect(Op::Suspend, {}, Wait{.kind = Wait::Kind::Turn});
}

bool uses_shared_memory(const Function& function) {
  const auto is_evidence = [](const Inst& inst) {
    if (inst.op == Op::Special) return inst.attribute == Special::SharedWindow;
    return info(inst.op).attribute == AttributeKind::Access && inst.attribute.as<Access>().space == Space::Shared;
  };
  return std::ranges::any_of(function.blocks,
                             [&](const Block& block) { return std::ranges::any_of(block.insts, is_evidence); });
}

}  // namespace

void insert_turns(Function& function) {
  if (!uses_shared_memory(function)) return;
  const std::vector<std::vector<size_t>> turns = TurnFinder(function).run();
  // The new blocks follow those that they were cut from, which leaves the order as it was.
  std::vector<BlockId> order;
  for (size_t id = 0; id < turns.size(); ++id) {
    order.push_back(block_id(id));
    const size_t place = order.size();
    std::for_each(turns[id].rbegin(), turns[id].rend(), [&](size_t before) {
      order.insert(order.begin() + ptrdiff_t(place), block_id(function.blocks.size()));
      insert_turn(function, block_id(id), before);
    });
  }
  renumber_blocks(function, order);
}

}  // namespace softwarp::ir
