// Under `if (threadIdx.x % 32 == 0)`, one lane of each warp runs, and tables say which. A region is a block where that
// first holds, and all that the block dominates. Each value that enters a region is taken from that lane, so all that
// is made of them is uniform.
#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>
#include <utility>

#include "exec/lanes.hpp"
#include "ir/passes/passes.hpp"
#include "jit/passes/in_lane.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;
using exec::Mask;
using Threads = std::vector<Mask>;  // for each warp

// The threads that may come to each block.
class Reach {
 public:
  Reach(const Function& function, const Specialization& specialization)
      : function_(function),
        defined_(definitions(function)),
        threads_(function.blocks.size(), Threads(specialization.warps())) {
    for (unsigned thread = 0; thread < specialization.block.volume(); ++thread)
      threads_[0][thread / kWarpSize] |= 1U << thread % kWarpSize;
    for (size_t id = 0; id < function.blocks.size(); ++id) follow_edges(id);
  }

  const Threads& at(BlockId id) const { return threads_[id]; }
  bool leaves_one_lane(BlockId id) const {
    return std::ranges::all_of(at(id), [](Mask lanes) { return std::popcount(lanes) <= 1; });
  }

 private:
  static constexpr unsigned kMaxDepth = 4;

  // The lanes in which a predicate may have this outcome.
  Mask may_be(Value predicate, bool outcome, unsigned warp, unsigned depth) const {
    const Inst* maker = defined_[predicate].inst;
    if (!maker || !depth) return exec::kAllLanes;
    if (maker->op == Op::Table) {
      const Table& table = function_.tables[maker->attribute.bits()];
      Mask lanes = 0;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) lanes |= Mask{table.at(warp, lane) == outcome} << lane;
      return lanes;
    }
    if (maker->op == Op::Xor && function_.equals(maker->args[1], 1))
      return may_be(maker->args[0], !outcome, warp, depth - 1);
    if (maker->op != Op::And && maker->op != Op::Or) return exec::kAllLanes;
    const Mask first = may_be(maker->args[0], outcome, warp, depth - 1);
    const Mask second = may_be(maker->args[1], outcome, warp, depth - 1);
    return outcome == (maker->op == Op::And) ? first & second : first | second;
  }

  void follow_edges(size_t id) {
    const Block& block = function_.blocks[id];
    const Inst& last = block.terminator();
    for (size_t way = 0; way < block.edges.size(); ++way) {
      const bool outcome = last.op == Op::Branch && way == 0;
      for (unsigned warp = 0; warp < threads_[id].size(); ++warp) {
        const Mask taking = last.args.empty() ? exec::kAllLanes : may_be(last.args[0], outcome, warp, kMaxDepth);
        threads_[block.edges[way].to][warp] |= threads_[id][warp] & taking;
      }
    }
  }

  const Function& function_;
  std::vector<Definition> defined_;
  std::vector<Threads> threads_;
};

// The other lanes' operands count too, or at least the engines must agree on what they are.
bool reads_other_lanes(const Inst& inst) { return inst.op == Op::Sync || info(inst.op).effect == Effect::Crosslane; }

bool gives_each_lane_its_own(const Inst& inst) {
  return inst.op == Op::Atomic || inst.op == Op::Routine || inst.op == Op::Sync || inst.op == Op::Permute;
}

class Region {
 public:
  // What the function was before any region changed it.
  struct Origins {
    std::vector<BlockId> homes;
    std::unordered_map<Value, size_t> tables;
    std::vector<bool> is_fixed;  // by the launch, and so uniform already
  };

  // `blocks` are in order. The code that takes values from the lane is gathered in the `spare` block.
  Region(Function& function, const Origins& origins, const Threads& threads, std::vector<BlockId> blocks, BlockId spare)
      : function_(function), origins_(origins), blocks_(std::move(blocks)), spare_(spare), b_(function, spare) {
    const Mask any = std::ranges::max(threads);
    for (const Mask lanes : threads) lanes_.push_back(std::countr_zero(lanes ? lanes : any) % kWarpSize);
  }

  // `before` is the block that enters the region, if that starts with a loop.
  void rewrite(BlockId before) {
    starts_with_loop_ = before != kNoBlock;
    b_.set_site(function_.blocks[blocks_[0]].insts[0].site);
    lane_ = by_warp(Type::B32, [&](unsigned warp) { return lanes_[warp]; });
    if (starts_with_loop_) take_arguments(before);
    for (const BlockId id : blocks_) {
      rewrite_block(id);
      take_arguments(id);
    }
    std::vector<Inst>& taken = function_.blocks[spare_].insts;
    std::vector<Inst>& insts = function_.blocks[starts_with_loop_ ? before : blocks_[0]].insts;
    insts.insert(starts_with_loop_ ? insts.end() - 1 : insts.begin(), taken.begin(), taken.end());
    taken.clear();
  }

 private:
  bool contains(BlockId id) const { return std::ranges::binary_search(blocks_, id); }

  template <typename Entry>
  Value by_warp(Type type, Entry entry) {
    Table table;
    for (unsigned warp = 0; warp < lanes_.size(); ++warp)
      table.entries.insert(table.entries.end(), kWarpSize, entry(warp));
    if (std::ranges::count(table.entries, table.entries[0]) == std::ssize(table.entries))
      return b_.constant(type, table.entries[0]);
    return b_.emit(Op::Table, type, {}, function_.add_table(std::move(table)));
  }

  bool enters(Value value) const {
    const BlockId home = origins_.homes[value];
    if (!contains(home)) return true;
    const std::vector<Value>& params = function_.blocks[home].params;
    return home == blocks_[0] && !starts_with_loop_ && std::ranges::count(params, value);
  }

  Value uniform(Value value) {
    if (const auto known = uniform_.find(value); known != uniform_.end()) return known->second;
    if (value >= origins_.homes.size() || function_.is_constant(value) || origins_.is_fixed[value]) return value;
    if (const auto table = origins_.tables.find(value); table != origins_.tables.end()) {
      const auto entry = [&](unsigned warp) { return function_.tables[table->second].at(warp, lanes_[warp]); };
      return uniform_[value] = by_warp(function_.type(value), entry);
    }
    return enters(value) ? uniform_[value] = in_lane(b_, value, lane_) : value;
  }

  void take_arguments(BlockId from) {
    for (Edge& edge : function_.blocks[from].edges) {
      if (!contains(edge.to)) continue;
      for (Value& arg : edge.args) arg = uniform(arg);
    }
  }

  void rewrite_block(BlockId id) {
    Builder here(function_, id);
    for (Inst& inst : std::exchange(function_.blocks[id].insts, {})) {
      if (!reads_other_lanes(inst)) {
        for (Value& arg : inst.args) arg = uniform(arg);
      }
      function_.blocks[id].insts.push_back(inst);
      if (!gives_each_lane_its_own(inst)) continue;
      here.set_site(inst.site);
      for (unsigned i = 0; i < inst.result_count; ++i) uniform_[inst.result(i)] = in_lane(here, inst.result(i), lane_);
    }
  }

  Function& function_;
  const Origins& origins_;
  const std::vector<BlockId> blocks_;
  const BlockId spare_;
  Builder b_;
  std::vector<unsigned> lanes_;  // for each warp
  Value lane_{};
  bool starts_with_loop_ = false;
  std::unordered_map<Value, Value> uniform_;
};

Region::Origins find_origins(const Function& function) {
  Region::Origins origins;
  for (const auto& [home, maker] : definitions(function)) {
    const bool is_table = maker && maker->op == Op::Table;
    if (is_table) origins.tables[maker->result()] = maker->attribute.bits();
    origins.homes.push_back(home);
    origins.is_fixed.push_back(maker && !is_table && info(maker->op).effect == Effect::Pure);
  }
  return origins;
}

}  // namespace

void single_out_lanes(Function& function, const Specialization& specialization) {
  const Reach reach(function, specialization);
  const Dominators dominators(function);
  std::vector<BlockId> roots(function.blocks.size(), kNoBlock);
  std::map<BlockId, std::vector<BlockId>> regions;
  for (auto id = block_id(0); id < roots.size(); id = block_id(id + 1)) {
    if (id != 0) roots[id] = roots[dominators.parent(id)];
    if (roots[id] == kNoBlock && reach.leaves_one_lane(id)) roots[id] = id;
    if (roots[id] != kNoBlock) regions[roots[id]].push_back(id);
  }
  if (regions.empty()) return;

  const Loops loops(function);
  const Region::Origins origins = find_origins(function);
  const BlockId spare = function.new_block();
  for (auto& [root, blocks] : regions) {
    Region(function, origins, reach.at(root), std::move(blocks), spare)
        .rewrite(loops.is_header(root) ? dominators.parent(root) : kNoBlock);
  }
  function.blocks.pop_back();
  remove_dead_code(function);
}

}  // namespace softwarp::jit
