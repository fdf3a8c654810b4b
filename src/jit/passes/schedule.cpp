// PTX is ordered for a GPU's 255 registers. Between the instructions that must stay in place, this finds an order that
// suits the CPU's 16 or 32: as written, a part at a time, or a few results at a time, whichever would spill and stall
// least.
#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "jit/passes/block_graph.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class ListScheduler : BlockGraph {
 public:
  ListScheduler(const Plan& plan, BlockId block)
      : BlockGraph(plan, block), is_placed_(insts.size() * parts), last_user_(insts.size()) {
    for (size_t i = 0; i < insts.size(); ++i) {
      for (const Value arg : insts[i].args) {
        if (is_local(arg)) last_user_[index_of(arg)] = i;
      }
    }
    for (const Edge& edge : plan.function.blocks[block].edges) {
      for (const Value arg : edge.args) {
        if (is_local(arg)) last_user_[index_of(arg)] = insts.size();
      }
    }
  }

  std::vector<Turn> run() {
    size_t first = 0;  // of those that may still be put off
    for (size_t i = 0; i + 1 < insts.size(); ++i) {
      if (can_wait(insts[i])) continue;
      if (orders_loads(insts[i])) place_all(std::exchange(first, i + 1), i);
      Nodes needed;
      add_slice({Node(i * parts)}, is_placed_, needed);
      append(needed);
    }
    place_all(first, insts.size() - 1);
    return std::move(turns_);
  }

 private:
  struct Order {
    Nodes nodes;
    size_t looped = 0;  // how many of them, at the end
    size_t cost = 0;
  };

  static bool orders_loads(const Inst& inst) {
    if (inst.op == Op::Routine) return writes_or_polls(inst);
    return inst.op != Op::Trap && inst.op != Op::Collect;
  }

  std::vector<size_t> find_sinks(size_t first, size_t end) const {
    std::vector<size_t> sinks;
    for (size_t i = first; i < end; ++i) {
      if (!can_wait(insts[i])) continue;
      bool is_sink = last_user_[i] >= end;
      for (unsigned r = 0; r < insts[i].result_count; ++r) is_sink |= plan.leaves_block[insts[i].result(r)];
      if (is_sink && !plan.is_free(insts[i].result())) sinks.push_back(i);
    }
    // Those with little behind them would only make the batches straddle the real chains.
    const auto is_light = [&](size_t sink) {
      return std::all_of(insts[sink].args.begin(), insts[sink].args.end(),
                         [&](Value arg) { return !is_local(arg) || plan.is_uniform[arg]; });
    };
    std::stable_partition(sinks.begin(), sinks.end(), std::not_fn(is_light));
    return sinks;
  }

  // The slice of the leading nodes, and then those of `batch` sinks at a time, for `together` parts at a time.
  Nodes make_order(Nodes leading, const std::vector<size_t>& sinks, size_t batch, unsigned together) const {
    std::vector<bool> is_placed = is_placed_;
    Nodes order;
    add_slice(std::move(leading), is_placed, order);
    for (unsigned part = 0; part < parts; part += together) {
      for (size_t first = 0; first < sinks.size(); first += batch) {
        Nodes roots;
        for (size_t i = first; i < std::min(first + batch, sinks.size()); ++i) {
          for (unsigned p = part; p < part + together; ++p) roots.push_back(node_of(sinks[i], p));
        }
        add_slice(std::move(roots), is_placed, order);
      }
    }
    return order;
  }

  Order choose_order(const std::vector<size_t>& sinks) const {
    constexpr size_t kWorthOrdering = 48;
    constexpr size_t kWorthLooping = 512;
    constexpr size_t kEnoughChains = 8;  // to hide the latency of arithmetic
    Order best{make_order({}, sinks, sinks.size(), parts)};
    const size_t size = best.nodes.size();
    if (size <= kWorthOrdering) return best;

    // What is written out in full must be decoded in full, but all that a loop gives passes through memory.
    const auto cost = [&](const Order& order) {
      return count_traffic(*this, order.nodes) + count_stalls(*this, order.nodes) + (size - order.looped) / 2 +
             (order.looped ? sinks.size() * parts : 0);
    };
    best.cost = cost(best);
    Nodes unloopable;
    std::ranges::copy_if(best.nodes, std::back_inserter(unloopable),
                         [&](Node node) { return !may_loop(inst_of(node)); });
    const size_t loopable = size - make_order(unloopable, {}, 1, 1).size();
    for (const bool loops : {false, true}) {
      if (loops && loopable < kWorthLooping) continue;
      for (const size_t batch :
           {sinks.size(), size_t{plan.machine.registers} / 2, size_t{plan.machine.registers} / 4}) {
        if (batch > sinks.size()) continue;
        Order order{make_order(loops ? unloopable : Nodes(), sinks, batch, 1), loops ? loopable : 0};
        // Fewer chains at once hide less latency, so a clear gain is asked for.
        order.cost = cost(order) + size / 16 * (batch < std::min(sinks.size(), kEnoughChains) ? 2 : 1);
        if (order.cost < best.cost) best = std::move(order);
      }
    }
    return best;
  }

  void place_all(size_t first, size_t end) {
    const std::vector<size_t> sinks = find_sinks(first, end);
    if (sinks.empty()) return;
    const Order order = choose_order(sinks);
    append(std::span(order.nodes).first(order.nodes.size() - order.looped));
    for (const Node node : std::span(order.nodes).last(order.looped)) {
      is_placed_[node] = true;
      if (node % parts == 0) turns_.push_back({&inst_of(node), Turn::kEachPart});
    }
  }

  void append(std::span<const Node> order) {
    for (const Node node : order) {
      is_placed_[node] = true;
      const Inst& inst = inst_of(node);
      const unsigned count = has_parts(inst) && !is_split(inst) ? parts : 1;
      for (unsigned part = 0; part < count; ++part) turns_.push_back({&inst, node % parts + part});
    }
  }

  std::vector<bool> is_placed_;
  std::vector<size_t> last_user_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<Turn> schedule(const Plan& plan, BlockId block) { return ListScheduler(plan, block).run(); }

}  // namespace softwarp::jit
