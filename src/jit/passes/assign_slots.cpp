// A value with a slot is stored where it is made and loaded where it is used, so suspending and resuming move nothing.
// A parameter shares its slot with its arguments where it can, so that edges move nothing either.
#include <algorithm>

#include "ir/liveness.hpp"
#include "jit/passes/plan.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class SlotAssigner {
 public:
  explicit SlotAssigner(Plan& plan)
      : plan_(plan),
        function_(plan.function),
        live_in_(live_in_values(function_)),
        web_of_(function_.value_count(), kNoWeb) {}

  void run() {
    for (const Block& block : function_.blocks) {
      if (block.terminator().op != Op::Suspend) continue;
      plan_.points.push_back({block.terminator().attribute.as<Wait>(), block.terminator().site, {}});
      for (const Value value : live_in_[plan_.resumptions.emplace_back(block.edges[0].to)]) give_web(value);
    }
    add_loop_parameters();
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Edge& edge : function_.blocks[b].edges) coalesce(block_id(b), edge);
    }
    lay_out();
  }

 private:
  static constexpr uint32_t kNoWeb = UINT32_MAX;
  static constexpr size_t kMaxWebPairs = 256;

  bool has_web(Value value) const { return web_of_[value] != kNoWeb; }
  bool is_vector(Value value) const { return !plan_.is_uniform[value] && !plan_.is_free(value); }

  void give_web(Value value) {
    if (has_web(value) || plan_.is_free(value)) return;
    web_of_[value] = webs_.size();
    webs_.push_back({value});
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
        if (is_vector(params[i]) && (is_crowded || has_web(args[i]))) give_web(params[i]);
      }
      for (size_t i = 0; is_crowded && i < params.size(); ++i) {
        if (is_vector(params[i]) && is_vector(args[i])) give_web(args[i]);
      }
    }
  }

  bool is_live_in(Value value, BlockId block) const {
    return std::binary_search(live_in_[block].begin(), live_in_[block].end(), value);
  }

  // Whether `a` is still needed just after `b` is made.
  bool outlasts(Value a, Value b) const {
    const auto [id, maker] = plan_.definitions[b];
    const Definition own = plan_.definitions[a];
    if (own.block == id ? own.inst > maker : !is_live_in(a, id)) return false;
    if (own.block == id && own.inst == maker) return true;
    const Block& block = function_.blocks[id];
    const auto is_among = [&](const std::vector<Value>& list) {
      return std::find(list.begin(), list.end(), a) != list.end();
    };
    return std::any_of(block.edges.begin(), block.edges.end(),
                       [&](const Edge& e) { return is_live_in(a, e.to) || is_among(e.args); }) ||
           std::any_of(maker ? maker + 1 : block.insts.data(), &block.terminator() + 1,
                       [&](const Inst& i) { return is_among(i.args); });
  }

  void coalesce(BlockId from, const Edge& edge) {
    for (size_t i = 0; i < edge.args.size(); ++i) {
      const Value param = function_.blocks[edge.to].params[i];
      const Value arg = edge.args[i];
      if (!has_web(param) || !is_vector(param) || !is_vector(arg)) continue;
      // One made on the way out is better stored at once than held until the end of its block.
      if (plan_.definitions[arg].block == from && function_.blocks[from].terminator().op == Op::Jump) give_web(arg);
      if (!has_web(arg) || web_of_[arg] == web_of_[param]) continue;
      std::vector<Value>& kept = webs_[web_of_[param]];
      std::vector<Value>& merged = webs_[web_of_[arg]];
      bool clash = kept.size() * merged.size() > kMaxWebPairs;
      for (const Value a : kept) {
        for (const Value b : merged) clash = clash || outlasts(a, b) || outlasts(b, a);
      }
      if (clash) continue;
      for (const Value value : merged) web_of_[kept.emplace_back(value)] = web_of_[param];
      merged.clear();
    }
  }

  void lay_out() {
    plan_.slots.resize(function_.value_count());
    const auto bytes_of = [&](Value value) {
      return plan_.is_uniform[value] ? 8 : std::max(width(function_.type(value)) * kWarpSize / 8, 8U);
    };
    for (const bool is_small : {false, true}) {
      for (const std::vector<Value>& web : webs_) {
        if (web.empty() || (bytes_of(web[0]) < 64) != is_small) continue;
        for (const Value value : web) plan_.slots[value] = {plan_.frame_bytes, web.size() > 1};
        plan_.frame_bytes += bytes_of(web[0]);
      }
    }
    for (size_t point = 1; point < plan_.points.size(); ++point) {
      for (const Value value : live_in_[plan_.resumptions[point]]) {
        if (has_web(value) && plan_.is_uniform[value]) plan_.points[point].scalars.push_back(plan_.slots[value].offset);
      }
    }
  }

  Plan& plan_;
  const Function& function_;
  std::vector<std::vector<Value>> live_in_;
  std::vector<uint32_t> web_of_;
  std::vector<std::vector<Value>> webs_;  // the values that share each slot
};

}  // namespace

void assign_slots(Plan& plan) { SlotAssigner(plan).run(); }

}  // namespace softwarp::jit
