#include "jit/passes/analysis.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "ir/known_bits.hpp"

namespace softwarp::jit {

using namespace ir;

bool Flow::may_wait_at(BlockId block, BlockId place) const {
  return std::binary_search(waiting[block].begin(), waiting[block].end(), place);
}

// Optimistic: values start with the best shape that the first pass gives them, and get worse until nothing changes.
Analysis::Analysis(const Function& function, const Specialization& specialization)
    : function_(function),
      ones_(ir::possible_ones(function)),
      context_{function, ones_},
      shapes_(function.value_count()),
      changed_in_(shapes_.size()) {
  flow.waiting.resize(function.blocks.size());
  flow.diverges.resize(function.blocks.size());
  for (auto value = Value(0); value < shapes_.size(); value = Value(value + 1)) {
    if (!function.is_constant(value)) continue;
    const Type type = function.type(value);
    update(value,
           type == Type::B1 ? &uniform_ : keep(value, Shape::of_constant(sign_extend(function.bits(value), type))));
  }
  for (; changed_; ++round_) {
    changed_ = false;
    for (size_t b = 0; b < function.blocks.size(); ++b) visit(block_id(b));
  }
  find_splits(specialization);
}

const Shape* Analysis::keep(Value value, Shape shape) {
  if (shapes_[value] && *shapes_[value] == shape) return shapes_[value];
  return shape == uniform_ ? &uniform_ : &storage_.emplace_back(std::move(shape));
}

void Analysis::update(Value value, const Shape* shape) {
  if (changed_in_[value] && shapes_[value] == shape) return;
  shapes_[value] = shape;
  changed_in_[value] = round_;
  changed_ = true;
}

void Analysis::visit(const Inst& inst) {
  const auto is_recent = [&](Value arg) { return changed_in_[arg] + 1 >= round_; };
  if (!inst.result_count || (round_ > 1 && std::none_of(inst.args.begin(), inst.args.end(), is_recent))) return;
  const Value result = inst.result();
  const auto is_uniform = [&](Value value) { return this->is_uniform(value); };
  std::vector<const Shape*> args;
  for (const Value arg : inst.args) {
    if (shapes_[arg]) args.push_back(shapes_[arg]);
  }
  const bool have_shapes = args.size() == inst.args.size();
  const bool is_lanewise = info(inst.op).effect == Effect::Lanewise;
  if (inst.op == Op::Table) {
    update(result, keep(result, Shape::of_table(function_.tables[inst.attribute.bits()], function_.type(result))));
  } else if (has(inst.op, kFloat)) {
    update(result, std::all_of(inst.args.begin(), inst.args.end(), is_uniform) ? &uniform_ : nullptr);
  } else if (have_shapes && (is_lanewise || (inst.op == Op::Permute && args[1]->is_known()))) {
    update(result, keep(result, shape_of(context_, inst, args)));
  } else if (gives_uniform(function_, inst, is_uniform)) {
    for (unsigned i = 0; i < inst.result_count; ++i) {
      update(inst.result(i), keep(inst.result(i), Shape{.zeros = unsigned(std::countr_zero(ones_[inst.result(i)]))}));
    }
  } else {
    for (unsigned i = 0; i < inst.result_count; ++i) update(inst.result(i), nullptr);
  }
}

// The earliest of the candidates runs next, while lanes may wait at the others.
void Analysis::wait_after(std::vector<BlockId> candidates, std::initializer_list<BlockId> targets) {
  candidates.insert(candidates.end(), targets);
  std::sort(candidates.begin(), candidates.end());
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  if (candidates.empty()) return;
  std::vector<BlockId>& next = flow.waiting[candidates[0]];
  std::vector<BlockId> merged;
  std::set_union(next.begin(), next.end(), candidates.begin() + 1, candidates.end(), std::back_inserter(merged));
  changed_ |= merged.size() != next.size();
  next = std::move(merged);
}

void Analysis::follow_edges(BlockId id) {
  const Block& block = function_.blocks[id];
  const Inst& last = block.terminator();
  if (!last.args.empty() && !is_uniform(last.args[0])) flow.diverges[id] = true;
  // The block may be skipped, or leave no lane running.
  wait_after(flow.waiting[id], {});
  if (last.op == Op::Branch && flow.diverges[id]) {
    wait_after(flow.waiting[id], {block.edges[0].to, block.edges[1].to});
  } else if (last.op != Op::Suspend) {
    for (const Edge& edge : block.edges) wait_after(flow.waiting[id], {edge.to});
  }
}

void Analysis::visit(BlockId id) {
  const Block& block = function_.blocks[id];
  for (const Inst& inst : block.insts) visit(inst);
  follow_edges(id);
  for (const Edge& edge : block.edges) {
    const bool joins_others = flow.may_wait_at(id, edge.to);
    for (size_t i = 0; i < edge.args.size(); ++i) {
      const Value param = function_.blocks[edge.to].params[i];
      const Shape* arriving = joins_others ? nullptr : shapes_[edge.args[i]];
      if (!changed_in_[param]) {
        update(param, arriving);
      } else if (shapes_[param] != arriving) {
        const bool have_shapes = shapes_[param] && arriving;
        update(param,
               have_shapes ? keep(param, join(*shapes_[param], *arriving).normalize(function_.type(param))) : nullptr);
      }
    }
  }
}

void Analysis::find_splits(const Specialization& specialization) {
  const Loops loops(function_);
  if (specialization.block.volume() % kWarpSize) flow.first_thinned = block_id(0);
  for (auto id = block_id(0); id < function_.blocks.size(); id = block_id(id + 1)) {
    BlockId start = id;  // of the code that can run after this block has
    for (BlockId loop = loops.header(id); loop != kNoBlock; loop = loops.outer(loop)) start = loop;
    const bool is_partial = !flow.waiting[id].empty();
    bool splits = false;
    for (const Inst& inst : function_.blocks[id].insts) {
      splits |= is_partial && (inst.op == Op::Sync || inst.op == Op::Barrier || inst.op == Op::Suspend);
      splits |= inst.op == Op::Suspend && inst.attribute.as<Wait>().kind == Wait::Kind::Warp;
      // Lanes that name different barriers go on at different times.
      splits |=
          (inst.op == Op::Barrier || (inst.op == Op::Post && !inst.attribute.bits())) && !is_uniform(inst.args[0]);
    }
    const Op last = function_.blocks[id].terminator().op;
    const bool thins = (last == Op::Exit || last == Op::ExitIf) && (is_partial || flow.diverges[id]);
    if (splits) flow.first_split = std::min(flow.first_split, start);
    if (splits || thins)
      flow.first_thinned = std::min(flow.first_thinned, loops.header(id) == kNoBlock ? block_id(id + 1) : start);
  }
}

}  // namespace softwarp::jit
