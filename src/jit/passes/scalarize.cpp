// A value with a shape can be computed for any one lane by scalar code. This pass finds the lanes that are asked for,
// writes that code beside the vector code, and leaves it to remove_dead_code to drop whichever is not used.
#include <algorithm>
#include <map>
#include <optional>

#include "exec/lanes.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;
using exec::LanesOf;
using exec::Mask;

class Scalarizer {
 public:
  Scalarizer(Function& function, const Analysis& analysis)
      : function_(function), analysis_(analysis), parts_(function), wanted_(function.value_count()) {}

  std::vector<Value> run() {
    find_wanted_lanes();
    std::vector<std::vector<Value>> params(function_.blocks.size());
    std::vector<Value> scalar_params;
    for (size_t b = 0; b < params.size(); ++b) {
      params[b] = function_.blocks[b].params;
      for (const Value param : params[b]) {
        for (const unsigned lane : LanesOf(wanted_[param])) {
          scalar_params.push_back(scalars_[key(param, lane)] = function_.new_value(function_.type(param)));
          function_.blocks[b].params.push_back(scalar_params.back());
        }
      }
    }

    std::vector<std::vector<Edge>> edges;
    for (const Block& block : function_.blocks) edges.push_back(block.edges);
    BlockId current = kNoBlock;
    rewrite(function_, [&](Rewriter& b, Inst& inst) {
      if (current != b.block()) {
        current = b.block();
        for (const Value param : params[current]) {
          respell(b, param);
          find_wrapped_lanes(b, param);
        }
      }
      if (info(inst.op).effect != Effect::Terminates) return translate(b, inst);
      for (Edge& edge : edges[current]) {
        for (size_t i = 0; i < params[edge.to].size(); ++i) {
          for (const unsigned lane : LanesOf(wanted_[params[edge.to][i]]))
            edge.args.push_back(at(b, edge.args[i], lane));
        }
      }
      return false;
    });
    for (size_t b = 0; b < edges.size(); ++b) {
      for (size_t e = 0; e < edges[b].size(); ++e) {
        std::vector<Value>& args = function_.blocks[b].edges[e].args;
        args.insert(args.end(), edges[b][e].args.begin() + ptrdiff_t(args.size()), edges[b][e].args.end());
      }
    }
    return scalar_params;
  }

 private:
  static uint64_t key(Value value, unsigned lane) { return uint64_t{value} * kWarpSize + lane; }
  const Shape& shape(Value value) const { return *analysis_.shape(value); }

  // The lane that scalar code computes, to get this one by adding a constant.
  unsigned computed_lane(Value value, unsigned lane) const {
    return shape(value).extensions.empty() ? shape(value).leader[lane] : lane;
  }

  // Such a value's vector form is one scalar plus a constant, however it was made.
  bool is_spread(Value value) const {
    return analysis_.shape(value) && shape(value).group_count() == 1 && shape(value).extensions.empty();
  }

  bool is_replicated(const Inst& inst) const {
    if (inst.op == Op::Permute)
      return analysis_.shape(inst.args[0]) && analysis_.shape(inst.args[1]) && shape(inst.args[1]).is_known();
    return info(inst.op).effect == Effect::Lanewise;
  }
  unsigned source_lane(const Inst& permute, unsigned lane) const {
    return uint64_t(shape(permute.args[1]).offset[lane]) % kWarpSize;
  }

  bool has_layout(Value root) const {
    constexpr int64_t kMaxShortReach = 1 << 21;
    if (!analysis_.shape(root) || shape(root).group_count() > kMaxBases) return false;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const int64_t reach = function_.type(root) == Type::B32 ? kMaxShortReach : int64_t{1} << 40;
      if (shape(root).distance(lane) < -reach || shape(root).distance(lane) > reach) return false;
    }
    return true;
  }

  void want(Value value, unsigned lane) {
    if (function_.is_constant(value)) return;
    lane = computed_lane(value, lane);
    if (wanted_[value] >> lane & 1) return;
    wanted_[value] |= 1U << lane;
    pending_.emplace_back(value, lane);
  }

  void watch(const Shape::Extension& extension) {
    wrapped_lanes_.try_emplace({extension.source, extension.is_signed});
    for (unsigned lane = 0; lane < kWarpSize; lane = next_leader(extension.source, lane)) want(extension.source, lane);
  }

  void find_wanted_lanes() {
    const std::vector<std::vector<Value>> arriving = arriving_values(function_);
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      const Block& block = function_.blocks[b];
      for_each_use(block, [&](Value value) {
        if (is_spread(value)) want(value, 0);
      });
      for (const Inst& inst : block.insts) {
        if (!is_access(inst)) continue;
        const Value root = parts_.split(inst.args[1]).first;
        for (unsigned lane = 0; has_layout(root) && lane < kWarpSize; lane = next_leader(root, lane)) want(root, lane);
        if (has_layout(root)) std::ranges::for_each(shape(root).extensions, [&](const auto& each) { watch(each); });
      }
    }
    const std::vector<Definition> defined = definitions(function_);
    while (!pending_.empty()) {
      const auto [value, lane] = pending_.back();
      pending_.pop_back();
      const Inst* maker = defined[value].inst;
      if (maker && !is_replicated(*maker)) continue;
      if (maker && maker->op == Op::Permute) {
        want(maker->args[0], source_lane(*maker, lane));
      } else {
        for (const Value source : maker ? maker->args : arriving[value]) want(source, lane);
      }
    }
  }

  unsigned next_leader(Value value, unsigned lane) const {
    do ++lane;
    while (lane < kWarpSize && shape(value).leader[lane] != lane);
    return lane;
  }

  Value at(Rewriter& b, Value value, unsigned lane) {
    if (function_.is_constant(value)) return value;
    const unsigned computed = computed_lane(value, lane);
    const Value scalar = scalars_.at(key(value, computed));
    return computed == lane || !shape(value).distance(lane) ? scalar : b.add(scalar, shape(value).distance(lane));
  }

  Value table(Rewriter& b, Type type, std::vector<uint64_t> entries) {
    for (uint64_t& entry : entries) entry &= all_ones(type);
    if (std::equal(entries.begin() + 1, entries.end(), entries.begin())) return b.constant(type, entries[0]);
    return b.emit(Op::Table, type, {}, function_.add_table({std::move(entries)}));
  }

  Value distances(Rewriter& b, Value value) {
    std::vector<uint64_t> entries;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) entries.push_back(shape(value).distance(lane));
    return table(b, function_.type(value), std::move(entries));
  }

  void respell(Rewriter& b, Value value) {
    if (!is_spread(value) || !wanted_[value] || scalars_.at(key(value, 0)) == value) return;
    b.replace(value, shape(value).is_uniform() ? at(b, value, 0) : b.add(at(b, value, 0), distances(b, value)));
  }

  Value copy_for_lane(Rewriter& b, const Inst& inst, unsigned lane) {
    if (inst.op == Op::Table) {
      std::vector<uint64_t> entries = function_.tables[inst.attribute.bits()].entries;
      for (size_t first = 0; first < entries.size(); first += kWarpSize)
        std::fill_n(&entries[first], kWarpSize, +entries[first + lane]);
      return table(b, function_.type(inst.result()), std::move(entries));
    }
    if (inst.op == Op::Permute) return at(b, inst.args[0], source_lane(inst, lane));
    Inst copy = inst;
    for (Value& arg : copy.args) arg = at(b, arg, lane);
    return b.emit_like(copy)[0];
  }

  bool translate(Rewriter& b, Inst& inst) {
    if (is_access(inst)) lay_out(b, inst);
    if (inst.op != Op::Table && !is_replicated(inst)) {
      for (unsigned i = 0; i < inst.result_count; ++i) {
        if (wanted_[inst.result(i)]) scalars_[key(inst.result(i), 0)] = inst.result(i);
      }
      return false;
    }
    const Value value = inst.result();
    for (const unsigned lane : LanesOf(wanted_[value])) scalars_[key(value, lane)] = copy_for_lane(b, inst, lane);
    if (inst.op != Op::Table || analysis_.is_uniform(value)) respell(b, value);
    find_wrapped_lanes(b, value);
    return false;
  }

  // Where the space starts, and an address in it as a signed distance from there.
  static Value origin(Rewriter& b, Space space) {
    if (space == Space::Shared) return b.special(Special::SharedWindow);
    return space == Space::Local ? b.special(Special::LocalMemory) : b.u64(0);
  }
  static Value from_origin(Rewriter& b, Space space, Value address) {
    return space == Space::Shared ? b.shr_s(b.shl(address, 8), 8) : address;
  }

  std::array<int32_t, kWarpSize> narrow_distances(Value index) const {
    std::array<int32_t, kWarpSize> distances;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) distances[lane] = int32_t(shape(index).distance(lane));
    return distances;
  }

  // Where an index is made, so that a loop which only steps the pointer tests nothing but the answer.
  void find_wrapped_lanes(Rewriter& b, Value index) {
    for (const bool is_signed : {false, true}) {
      const auto watched = wrapped_lanes_.find({index, is_signed});
      if (watched == wrapped_lanes_.end()) continue;
      const std::array<int32_t, kWarpSize> distances = narrow_distances(index);
      Value wrapped = b.u32(0);
      for (unsigned leader = 0; leader < kWarpSize; leader = next_leader(index, leader)) {
        Mask group = 0;
        Table reach{std::vector<uint64_t>(kWarpSize)};
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
          if (shape(index).leader[lane] != leader || !distances[lane]) continue;
          group |= 1U << lane;
          reach.entries[lane] = uint32_t(distances[lane]);
        }
        if (!group) continue;
        const Value biased = b.add(at(b, index, leader), is_signed ? 0x80000000 : 0);
        wrapped = b.bit_or(wrapped, b.op(Op::Wrapped, {biased, b.u32(group)}, function_.add_table(std::move(reach))));
      }
      watched->second = wrapped;
    }
  }

  std::vector<Value> bases_of(Rewriter& b, Value root, Layout& layout) {
    const Space space = layout.access.space;
    std::vector<Value> bases;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const unsigned leader = shape(root).leader[lane];
      layout.offset[lane] += shape(root).distance(lane);
      layout.group[lane] = leader == lane ? bases.size() : layout.group[leader];
      if (leader != lane) continue;
      bases.push_back(b.add(origin(b, space), b.resize(from_origin(b, space, at(b, root, lane)), Type::B64, true)));
    }
    layout.bases = bases.size();
    for (const Shape::Extension& extension : shape(root).extensions) {
      layout.narrow_indexes.push_back({extension.scale, narrow_distances(extension.source)});
      bases.push_back(wrapped_lanes_.at({extension.source, extension.is_signed}).value());
    }
    return bases;
  }

  // Takes the uniform terms out of a sum, then a scale and a sign extension, as the processor's gathers do.
  std::vector<Value> base_and_index(Rewriter& b, Value root, Layout& layout) {
    Value base = origin(b, layout.access.space);
    layout.index_scale = 1;
    if (function_.type(root) == Type::B32) return {base, from_origin(b, layout.access.space, root)};
    for (auto sum = parts_.of(root); sum.op == Op::Add; sum = parts_.of(root)) {
      if (analysis_.is_uniform(sum.a)) std::swap(sum.a, sum.b);
      if (!analysis_.is_uniform(sum.b)) break;
      base = b.add(base, sum.b);
      root = sum.a;
    }
    if (const auto shift = parts_.of(root);
        shift.op == Op::Shl && function_.is_constant(shift.b) && function_.bits(shift.b) <= 6) {
      layout.index_scale = 1U << function_.bits(shift.b);
      root = shift.a;
    }
    const auto inner = parts_.of(root);
    const bool is_signed =
        inner.op == Op::SExt || (inner.op == Op::ZExt && analysis_.possible_ones(inner.a) <= INT32_MAX);
    return {base, is_signed && function_.type(inner.a) == Type::B32 ? inner.a : root};
  }

  void lay_out(Rewriter& b, Inst& access) {
    const auto [root, displacement] = parts_.split(access.args[1]);
    Layout layout{.access = access.attribute.as<Access>()};
    layout.offset.fill(displacement);
    const std::vector<Value> address = has_layout(root) ? bases_of(b, root, layout) : base_and_index(b, root, layout);
    access.args.insert(access.args.erase(access.args.begin() + 1), address.begin(), address.end());
    access.op = access.op == Op::Load ? Op::LoadLanes : Op::StoreLanes;
    access.attribute = function_.layouts.size();
    function_.layouts.push_back(layout);
  }

  Function& function_;
  const Analysis& analysis_;
  AddressParts parts_;
  std::vector<Mask> wanted_;
  std::vector<std::pair<Value, unsigned>> pending_;
  std::unordered_map<uint64_t, Value> scalars_;
  std::map<std::pair<Value, bool>, std::optional<Value>> wrapped_lanes_;  // by index, and whether it is signed
};

}  // namespace

std::vector<Value> scalarize(Function& function, const Analysis& analysis) {
  return Scalarizer(function, analysis).run();
}

}  // namespace softwarp::jit
