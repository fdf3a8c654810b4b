// A value with a slot is stored where it is made and loaded where it is used, so suspending and resuming move nothing.
// A parameter shares its slot with its arguments where it can, so that edges move nothing either.
#include <algorithm>
#include <utility>

#include "ir/coalescer.hpp"
#include "ir/passes/passes.hpp"
#include "jit/passes/plan.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class SlotAssigner {
 public:
  explicit SlotAssigner(Plan& plan)
      : plan_(plan),
        function_(plan.function),
        coalescer_(function_),
        has_slot_(function_.value_count()),
        is_on_stack_(function_.value_count()) {}

  void run() {
    add_points(true);
    add_points(false);
    add_loop_parameters();
    if (plan_.is_quick) add_stack_slots();
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Edge& edge : function_.blocks[b].edges) coalesce(block_id(b), edge);
    }
    lay_out();
  }

 private:
  bool is_vector(Value value) const { return !plan_.is_uniform[value] && !plan_.is_free(value); }

  // The loop over warps expects Turns first.
  void add_points(bool turns) {
    for (const Block& block : function_.blocks) {
      const Inst& last = block.terminator();
      if (last.op != Op::Suspend || is_turn(last) != turns) continue;
      plan_.points.push_back({last.attribute.as<Wait>(), last.site, {}});
      for (const Value value : coalescer_.live_in(plan_.resumptions.emplace_back(block.edges[0].to)))
        has_slot_[value] = !plan_.is_free(value);
    }
  }

  // Those that come round through a slot anyway, and those of a loop that carries more than the registers hold.
  void add_loop_parameters() {
    const Loops loops(function_);
    for (auto header = block_id(0); header < function_.blocks.size(); header = block_id(header + 1)) {
      if (!loops.is_header(header)) continue;
      const std::vector<Value>& params = function_.blocks[header].params;
      const std::vector<Value>& args = function_.blocks[loops.latch(header)].edges[0].args;
      const size_t vectors = std::count_if(params.begin(), params.end(), [&](Value param) { return is_vector(param); });
      const bool is_crowded = vectors * plan_.machine.parts() > plan_.machine.registers;
      for (size_t i = 0; i < params.size(); ++i) {
        if (!is_vector(params[i]) || !(is_crowded || has_slot_[args[i]])) continue;
        has_slot_[params[i]] = true;
        if (is_vector(args[i])) has_slot_[args[i]] = true;
      }
    }
  }

  // LLVM then has no long ranges to allocate, and a loop over the parts can reach any of them.
  void add_stack_slots() {
    const auto add = [&](Value value) {
      if (is_vector(value) && !has_slot_[value]) has_slot_[value] = is_on_stack_[value] = true;
    };
    for (auto id = block_id(0); id < function_.blocks.size(); id = block_id(id + 1)) {
      std::ranges::for_each(coalescer_.live_in(id), add);
      std::ranges::for_each(function_.blocks[id].params, add);
      for (const Edge& edge : function_.blocks[id].edges) std::ranges::for_each(edge.args, add);
    }
  }

  void coalesce(BlockId from, const Edge& edge) {
    for (size_t i = 0; i < edge.args.size(); ++i) {
      const Value param = function_.blocks[edge.to].params[i];
      const Value arg = edge.args[i];
      if (!has_slot_[param] || !is_vector(param) || !is_vector(arg)) continue;
      // One made on the way out is better stored at once than held until the end of its block.
      if (plan_.definitions[arg].block == from && function_.blocks[from].terminator().op == Op::Jump)
        has_slot_[arg] = true;
      if (has_slot_[arg]) coalescer_.try_join(param, arg);
    }
  }

  // The slots of the frame, or else those of the stack. Gives where they end.
  uint32_t place(bool on_stack, uint32_t end) {
    for (const bool is_small : {false, true}) {
      for (auto value = Value(0); value < has_slot_.size(); value = Value(value + 1)) {
        const uint32_t bytes = plan_.is_uniform[value] ? 8 : std::max(width(function_.type(value)) * kWarpSize / 8, 8U);
        const Value leader = coalescer_.leader(value);
        if (!has_slot_[value] || is_on_stack_[leader] != on_stack || (bytes < 64) != is_small) continue;
        Slot& slot = plan_.slots[leader];
        if (!slot) slot = {std::exchange(end, end + bytes), !coalescer_.is_alone(value)};
        plan_.slots[value] = slot;
      }
    }
    return end;
  }

  void lay_out() {
    plan_.slots.resize(function_.value_count());
    for (auto value = Value(0); value < has_slot_.size(); value = Value(value + 1)) {
      if (!is_on_stack_[value]) is_on_stack_[coalescer_.leader(value)] = false;
    }
    plan_.frame_bytes = place(false, 0);
    plan_.stack_bytes = place(true, plan_.frame_bytes) - plan_.frame_bytes;
    for (size_t point = 1; point < plan_.points.size(); ++point) {
      for (const Value value : coalescer_.live_in(plan_.resumptions[point])) {
        if (has_slot_[value] && plan_.is_uniform[value])
          plan_.points[point].scalars.push_back(plan_.slots[value].offset);
      }
    }
  }

  Plan& plan_;
  const Function& function_;
  Coalescer coalescer_;
  std::vector<bool> has_slot_;
  std::vector<bool> is_on_stack_;
};

}  // namespace

void assign_slots(Plan& plan) { SlotAssigner(plan).run(); }

}  // namespace softwarp::jit
