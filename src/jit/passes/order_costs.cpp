// What an order of a block's nodes would cost, on a rough model of the processor.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "jit/passes/block_graph.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Costs are in loads.
constexpr size_t kStoreCost = 2;
constexpr size_t kCacheMissCost = 4;
constexpr size_t kCacheBytes = 16384;  // half of the first level
constexpr size_t kTemporaries = 2;     // registers

class TrafficCounter {
 public:
  explicit TrafficCounter(const BlockGraph& graph) : graph_(graph), plan_(graph.plan) {}

  size_t run(const Nodes& order) {
    for (size_t at = order.size(); at--;) for_each_operand(order[at], [&](Vector& each) { each.uses.push_back(at); });
    for (const Node node : order) {
      for_each_operand(node, [&](Vector& operand) { use(operand); });
      make_results(graph_.inst_of(node), node % graph_.parts);
    }
    return traffic_;
  }

 private:
  struct Vector {
    std::vector<uint32_t> uses;  // the next is last
    bool is_in_memory = true;
    bool is_made_here = false;
  };

  Vector& vector_of(Value value, unsigned part) {
    const bool repeats = graph_.is_local(value) && graph_.repeats(*plan_.definitions[value].inst);
    return vectors_[uint64_t{value} * graph_.parts + (repeats ? 0 : part)];
  }

  void for_each_operand(Node node, auto visit) {
    graph_.for_each_operand(node, [&](Value value, unsigned part) {
      if (!plan_.is_uniform[value]) visit(vector_of(value, part));
    });
  }

  void evict(std::vector<Vector*>::iterator place) {
    if (!(*place)->is_in_memory) traffic_ += kStoreCost;
    (*place)->is_in_memory = true;
    held_.erase(place);
  }

  void hold(Vector& vector) {
    held_.push_back(&vector);
    if (held_.size() + kTemporaries > plan_.machine.registers)
      evict(std::ranges::max_element(held_, {}, [](const Vector* each) { return each->uses.back(); }));
  }

  void use(Vector& vector) {
    vector.uses.pop_back();
    traffic_ += !std::erase(held_, &vector);
    if (vector.uses.empty()) {
      alive_ -= vector.is_made_here;
    } else {
      hold(vector);
    }
  }

  void make(Vector& vector, bool is_in_memory) {
    if (vector.uses.empty() || vector.is_made_here) return;
    vector.is_made_here = true;
    if (++alive_ * 4 * plan_.machine.lanes > kCacheBytes) traffic_ += kCacheMissCost;
    vector.is_in_memory = is_in_memory;
    if (!is_in_memory) hold(vector);
  }

  void make_results(const Inst& inst, unsigned part) {
    if (plan_.is_uniform[inst.result()]) return;
    const bool is_call = !plan_.is_inlined(inst);
    while (is_call && !held_.empty()) evict(held_.begin());
    for (unsigned i = 0; i < inst.result_count; ++i) {
      for (unsigned p = part; p < (is_call ? graph_.parts : part + 1); ++p) make(vector_of(inst.result(i), p), is_call);
    }
  }

  const BlockGraph& graph_;
  const Plan& plan_;
  std::unordered_map<uint64_t, Vector> vectors_;
  std::vector<Vector*> held_;
  size_t alive_ = 0;  // of those made here
  size_t traffic_ = 0;
};

// In cycles, roughly.
size_t latency(const Inst& inst) {
  if (inst.op == Op::FDiv || inst.op == Op::FSqrt) return 12;
  if (inst.op == Op::Mul || inst.op == Op::LoadLanes || has(inst.op, kArithmetic)) return 4;
  if (inst.op == Op::FNeg || inst.op == Op::FAbs) return 1;
  return inst.op == Op::Select || has(inst.op, kFloat) || info(inst.op).effect != Effect::Lanewise ? 2 : 1;
}

}  // namespace

size_t count_stalls(const BlockGraph& graph, const Nodes& order) {
  constexpr size_t kLookahead = 40;  // operations
  constexpr size_t kWidth = 3;       // operations in a cycle
  std::unordered_map<Node, size_t> ends;
  std::vector<size_t> starts;
  size_t clock = 0;
  for (const Node node : order) {
    if (!graph.is_split(graph.inst_of(node))) continue;
    clock = std::max(clock + 1, starts.size() < kLookahead ? 0 : starts[starts.size() - kLookahead]);
    size_t& start = starts.emplace_back(clock);
    graph.for_each_operand(node, [&](Value value, unsigned part) {
      if (graph.is_local(value)) start = std::max(start, ends[graph.node_of(graph.index_of(value), part)]);
    });
    ends[node] = start + kWidth * latency(graph.inst_of(node));
  }
  return (clock - starts.size()) / kWidth;
}

size_t count_traffic(const BlockGraph& graph, const Nodes& order) { return TrafficCounter(graph).run(order); }

}  // namespace softwarp::jit
