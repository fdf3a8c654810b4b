// PTX is ordered for a GPU's 255 registers. Between the instructions that must stay in place, this finds an order that
// suits the CPU's 16 or 32: as written, a part at a time, or a few results at a time, whichever would spill least.
#include <algorithm>
#include <functional>
#include <span>
#include <unordered_map>
#include <utility>

#include "ir/mma_layout.hpp"
#include "jit/passes/plan.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// Parts of instructions, numbered in the order as written.
using Node = uint32_t;
using Nodes = std::vector<Node>;

class Scheduler {
 public:
  Scheduler(const Plan& plan, BlockId block)
      : plan_(plan),
        insts_(plan.function.blocks[block].insts),
        parts_(plan.machine.parts()),
        is_placed_(insts_.size() * parts_),
        last_user_(insts_.size()) {
    for (size_t i = 0; i < insts_.size(); ++i) {
      for (const Value arg : insts_[i].args) {
        if (is_local(arg)) last_user_[index_of(arg)] = i;
      }
    }
    for (const Edge& edge : plan.function.blocks[block].edges) {
      for (const Value arg : edge.args) {
        if (is_local(arg)) last_user_[index_of(arg)] = insts_.size();
      }
    }
  }

  std::vector<Turn> run() {
    size_t first = 0;  // of those that may still be put off
    for (size_t i = 0; i + 1 < insts_.size(); ++i) {
      if (can_wait(insts_[i])) continue;
      if (orders_loads(insts_[i])) place_all(std::exchange(first, i + 1), i);
      Nodes needed;
      add_slice({Node(i * parts_)}, is_placed_, needed);
      append(needed);
    }
    place_all(first, insts_.size() - 1);
    return std::move(turns_);
  }

 private:
  bool is_local(Value value) const {
    const Inst* maker = plan_.definitions[value].inst;
    return maker >= insts_.data() && maker < insts_.data() + insts_.size() && !plan_.is_free(value);
  }
  size_t index_of(Value value) const { return plan_.definitions[value].inst - insts_.data(); }

  bool is_ordered_load(const Inst& inst) const {
    return inst.op == Op::LoadLanes && plan_.function.layouts[inst.attribute.bits()].access.order != ir::Order::Weak;
  }
  bool has_parts(const Inst& inst) const { return plan_.is_inlined(inst) && !plan_.is_uniform[inst.result()]; }
  bool can_wait(const Inst& inst) const {
    return inst.op != Op::Collect && info(inst.op).effect <= Effect::Reads && !is_ordered_load(inst);
  }
  static bool orders_loads(const Inst& inst) {
    if (inst.op == Op::Routine) return effect(inst.attribute.as<RoutineUse>().id) >= RoutineEffect::Writes;
    return inst.op != Op::Trap && inst.op != Op::Collect;
  }
  bool is_split(const Inst& inst) const { return can_wait(inst) && has_parts(inst); }

  // Calls visit(Value, part) on what a node reads.
  template <typename Visit>
  void for_each_operand(Node node, Visit visit) const {
    const Inst& inst = insts_[node / parts_];
    for (size_t i = 0; i < inst.args.size(); ++i) {
      bool needs_all = !is_split(inst) || (inst.op == Op::Permute && i == 0);
      if (inst.op == Op::Mma) {
        const auto shape = inst.attribute.as<MmaShape>();
        needs_all |= i - Fragment{shape, Fragment::A}.registers() < Fragment{shape, Fragment::B}.registers();
      }
      for (unsigned part = 0; part < parts_; ++part) {
        if (needs_all || part == node % parts_) visit(inst.args[i], part);
      }
    }
  }

  Node node_of(size_t index, unsigned part) const { return index * parts_ + (is_split(insts_[index]) ? part : 0); }

  // Appends the nodes and all that they need and that is not placed yet, as written.
  void add_slice(Nodes pending, std::vector<bool>& is_placed, Nodes& order) const {
    const size_t start = order.size();
    while (!pending.empty()) {
      const Node node = pending.back();
      pending.pop_back();
      if (is_placed[node]) continue;
      is_placed[node] = true;
      order.push_back(node);
      for_each_operand(node, [&](Value value, unsigned part) {
        if (is_local(value)) pending.push_back(node_of(index_of(value), part));
      });
    }
    std::sort(order.begin() + ptrdiff_t(start), order.end());
  }

  // The slice of the leading nodes, and then those of `batch` sinks at a time, for `together` parts at a time.
  Nodes make_order(Nodes leading, const std::vector<size_t>& sinks, size_t batch, unsigned together) const {
    std::vector<bool> is_placed = is_placed_;
    Nodes order;
    add_slice(std::move(leading), is_placed, order);
    for (unsigned part = 0; part < parts_; part += together) {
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

  // How often a vector would be loaded or spilled, if registers held those that are needed soonest.
  size_t count_traffic(const Nodes& order) const {
    struct Vector {
      std::vector<uint32_t> uses;  // the next is last
      bool is_in_memory = true;
      bool is_made_here = false;
    };
    std::unordered_map<uint64_t, Vector> vectors;
    const auto vector_of = [&](Value value, unsigned part) { return &vectors[uint64_t{value} * parts_ + part]; };
    for (size_t at = order.size(); at--;)
      for_each_operand(order[at], [&](Value value, unsigned part) { vector_of(value, part)->uses.push_back(at); });
    constexpr size_t kCacheBytes = 16384;  // our share of the first level
    std::vector<Vector*> held;
    size_t traffic = 0;
    size_t alive = 0;
    const auto evict = [&](auto place) {
      // A store takes as long as two loads.
      if (!std::exchange((*place)->is_in_memory, true)) traffic += 2;
      held.erase(place);
    };
    const auto touch = [&](Vector* vector) {
      const bool was_held = std::erase(held, vector);
      if (!vector->uses.empty()) held.push_back(vector);
      if (held.size() + 2 > plan_.machine.registers)
        evict(std::ranges::max_element(held, {}, [](const Vector* each) { return each->uses.back(); }));
      return was_held;
    };
    for (const Node node : order) {
      for_each_operand(node, [&](Value value, unsigned part) {
        Vector* operand = vector_of(value, part);
        operand->uses.pop_back();
        alive -= operand->is_made_here && operand->uses.empty();
        if (!plan_.is_uniform[value]) traffic += !touch(operand);
      });
      const Inst& inst = insts_[node / parts_];
      const bool is_call = !plan_.is_inlined(inst) && !plan_.is_uniform[inst.result()];
      while (is_call && !held.empty()) evict(held.begin());
      for (unsigned i = 0; i < inst.result_count * (is_call ? parts_ : is_split(inst)); ++i) {
        Vector* result = vector_of(inst.result(i % inst.result_count), node % parts_ + i / inst.result_count);
        if (result->uses.empty()) continue;
        result->is_made_here = true;
        result->is_in_memory = is_call;
        if (++alive * 4 * plan_.machine.lanes > kCacheBytes) traffic += 4;
        if (!is_call) touch(result);
      }
    }
    return traffic;
  }

  std::vector<size_t> find_sinks(size_t first, size_t end) const {
    std::vector<size_t> sinks;
    for (size_t i = first; i < end; ++i) {
      if (!can_wait(insts_[i])) continue;
      bool is_sink = last_user_[i] >= end;
      for (unsigned r = 0; r < insts_[i].result_count; ++r) is_sink |= plan_.leaves_block[insts_[i].result(r)];
      if (is_sink && !plan_.is_free(insts_[i].result())) sinks.push_back(i);
    }
    // Those with little behind them would only make the batches straddle the real chains.
    const auto is_light = [&](size_t sink) {
      return std::all_of(insts_[sink].args.begin(), insts_[sink].args.end(),
                         [&](Value arg) { return !is_local(arg) || plan_.is_uniform[arg]; });
    };
    std::stable_partition(sinks.begin(), sinks.end(), std::not_fn(is_light));
    return sinks;
  }

  // Whether the code of part 0 serves for the others, with its addresses moved on by equal steps. A load that gives
  // all parts the same is better made once.
  bool may_loop(const Inst& inst) const {
    if (!is_split(inst)) return false;
    if (inst.op != Op::LoadLanes) return info(inst.op).effect == Effect::Lanewise;
    const Layout& layout = plan_.function.layouts[inst.attribute.bits()];
    const unsigned lanes = plan_.machine.lanes;
    const int64_t step = layout.offset[lanes] - layout.offset[0];
    for (unsigned lane = lanes; lane < kWarpSize; ++lane) {
      if (layout.group[lane] != layout.group[lane - lanes] || layout.offset[lane] != layout.offset[lane - lanes] + step)
        return false;
    }
    return step || layout.index_scale;
  }

  void place_all(size_t first, size_t end) {
    constexpr size_t kWorthOrdering = 48;
    constexpr size_t kWorthLooping = 512;
    const std::vector<size_t> sinks = find_sinks(first, end);
    if (sinks.empty()) return;
    Nodes best = make_order({}, sinks, sinks.size(), parts_);
    const size_t size = best.size();
    if (size <= kWorthOrdering) return append(best);

    Nodes unloopable;
    std::ranges::copy_if(best, std::back_inserter(unloopable),
                         [&](Node node) { return !may_loop(insts_[node / parts_]); });
    const size_t before_loop = make_order(unloopable, {}, 1, 1).size();
    size_t least = count_traffic(best);
    size_t looped = 0;
    const size_t registers = plan_.machine.registers;
    for (const size_t in_loop : {size_t{0}, size - before_loop}) {
      if (in_loop && in_loop < kWorthLooping) continue;
      // A loop is decoded once for all the parts.
      least += in_loop / 2;
      for (const size_t batch : {sinks.size(), registers / 2, registers / 4}) {
        if (batch > sinks.size()) continue;
        Nodes order = make_order(in_loop ? unloopable : Nodes(), sinks, batch, 1);
        // Fewer chains at once hide less latency, so a clear gain is asked for.
        const size_t traffic = count_traffic(order);
        if (traffic + size / 16 >= least) continue;
        least = traffic;
        best = std::move(order);
        looped = in_loop;
      }
    }
    append(std::span(best).first(size - looped));
    for (const Node node : std::span(best).last(looped)) {
      is_placed_[node] = true;
      if (node % parts_ == 0) turns_.push_back({&insts_[node / parts_], Turn::kEachPart});
    }
  }

  void append(std::span<const Node> order) {
    for (const Node node : order) {
      is_placed_[node] = true;
      const Inst& inst = insts_[node / parts_];
      const unsigned count = has_parts(inst) && !is_split(inst) ? parts_ : 1;
      for (unsigned part = 0; part < count; ++part) turns_.push_back({&inst, node % parts_ + part});
    }
  }

  const Plan& plan_;
  const std::vector<Inst>& insts_;
  unsigned parts_;
  std::vector<bool> is_placed_;
  std::vector<size_t> last_user_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<Turn> schedule(const Plan& plan, BlockId block) { return Scheduler(plan, block).run(); }

}  // namespace softwarp::jit
