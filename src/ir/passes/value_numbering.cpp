#include "ir/passes/value_numbering.hpp"

#include <algorithm>

#include "ir/known_bits.hpp"
#include "ir/lane_functions.hpp"

namespace softwarp::ir {
namespace {

// How far identities may chase one another.
constexpr unsigned kMaxDepth = 12;

}  // namespace

size_t ValueNumbering::Hash::operator()(const Expression& e) const {
  uint64_t hash = e.attribute.bits() * 256 + static_cast<uint64_t>(e.op);
  for (const Value arg : e.args) hash = (hash ^ arg) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

ValueNumbering::ValueNumbering(Function& function) : function(function), dominators_(function), loops_(function) {
  learn_new_values();
}

void ValueNumbering::learn_new_values() {
  for (auto value = Value(ones_.size()); value < function.value_count(); value = Value(value + 1)) {
    ones_.push_back(known(value).value_or(all_ones(function.type(value))));
  }
  expressions_.resize(ones_.size());
}

void ValueNumbering::start_block(BlockId block, std::vector<Inst>& output) {
  block_ = block;
  output_ = &output;
}

std::optional<uint64_t> ValueNumbering::known(Value value) const {
  return function.is_constant(value) ? std::optional(function.bits(value)) : std::nullopt;
}

Value ValueNumbering::constant(Type type, uint64_t bits) {
  const Value value = function.constant(type, bits);
  learn_new_values();
  return value;
}

void ValueNumbering::keep(Inst inst) {
  for (unsigned i = 0; i < inst.result_count; ++i) {
    ones_[inst.result(i)] &= possible_ones(function, inst, ones_);
    if (inst.op == Op::Load) expressions_[inst.result(i)] = {.op = Op::Load, .args = {inst.args[0]}};
  }
  output_->push_back(std::move(inst));
}

bool ValueNumbering::has_passed(Value predicate) {
  const auto [entry, is_new] = available_.try_emplace({.op = Op::Trap, .args = {predicate}}, predicate, block_);
  BlockId& home = entry->second.second;
  if (!is_new && dominators_.dominates(home, block_)) return true;
  home = block_;
  return false;
}

Value ValueNumbering::make(Op op, Type type, std::initializer_list<Value> args, Attribute attribute) {
  Expression expression{op, type, uint8_t(args.size()), {}, attribute};
  std::copy(args.begin(), args.end(), expression.args.begin());
  return make(expression);
}

Value ValueNumbering::make(Expression e) {
  // Arithmetic cannot tell NaNs apart. What could may have been folded away since they were made canonical.
  for (Value& arg : std::span(e.args.data(), has(e.op, kArithmetic) ? e.arity : 0)) {
    if (expression(arg).op == Op::FCanonical) arg = expression(arg).args[0];
  }
  const auto rank = [&](Value value) { return std::pair(function.is_constant(value), value); };
  if (has(e.op, kCommutes) && rank(e.args[1]) < rank(e.args[0])) std::swap(e.args[0], e.args[1]);
  const std::span args(e.args.data(), e.arity);
  const auto instruction = [&] {
    Inst inst{e.op, 1, function.new_value(e.type), site_, e.attribute, {args.begin(), args.end()}};
    learn_new_values();
    return inst;
  };

  const Effect effect = info(e.op).effect;
  if (effect == Effect::Lanewise && std::all_of(args.begin(), args.end(), [&](Value v) { return known(v); })) {
    std::vector<std::span<const uint64_t>> operands;
    const Inst inst = instruction();
    for (const Value arg : args) operands.emplace_back(&ones_[arg], 1);
    return constant(e.type, evaluate(function, inst, operands)[0]);
  }

  // A value from a loop is not shared with code after it, where it would differ from lane to lane.
  if (const auto found = available_.find(e); found != available_.end()) {
    const auto [value, home] = found->second;
    const bool is_tied_to_block = effect == Effect::Crosslane;
    if (home == block_ ||
        (!is_tied_to_block && dominators_.dominates(home, block_) && loops_.contains(loops_.header(home), block_))) {
      return value;
    }
  }
  if (depth_ < kMaxDepth) {
    ++depth_;
    const std::optional<Value> simpler = apply_identities(*this, e);
    --depth_;
    if (simpler) return *simpler;
  }

  Inst inst = instruction();
  const Value value = inst.result();
  if (!(possible_ones(function, inst, ones_) & all_ones(e.type))) return constant(e.type, 0);
  keep(std::move(inst));
  expressions_[value] = e;
  // Until contract has run, equal products stay apart: each fuses or not by its own uses.
  if (e.op != Op::FMul || !e.attribute.as<FloatMode>().contractible) available_[e] = {value, block_};
  return value;
}

}  // namespace softwarp::ir
