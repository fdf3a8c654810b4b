#include "ir/builder.hpp"

#include <bit>

namespace softwarp::ir {

bool Builder::is_terminated() const {
  const std::vector<Inst>& insts = function_.blocks[block_].insts;
  return !insts.empty() && info(insts.back().op).effect == Effect::Terminates;
}

Value Builder::f32(float value) { return u32(std::bit_cast<uint32_t>(value)); }

Value Builder::f64(double value) { return u64(std::bit_cast<uint64_t>(value)); }

std::vector<Value> Builder::emit(Op op, std::span<const Type> results, std::vector<Value> args, Attribute attribute) {
  if (results.size() > UINT16_MAX) fail(Failure::Limit, "an instruction has more than {} results", UINT16_MAX);
  const auto first = Value(function_.value_count());
  std::vector<Value> values;
  for (const Type type : results) values.push_back(function_.new_value(type));
  function_.blocks[block_].insts.push_back({op, uint16_t(results.size()), first, site_, attribute, std::move(args)});
  return values;
}

Value Builder::emit(Op op, Type result, std::initializer_list<Value> args, Attribute attribute) {
  const Value value = function_.new_value(result);
  function_.blocks[block_].insts.push_back({op, 1, value, site_, attribute, args});
  return value;
}

Value Builder::op(Op op, std::initializer_list<Value> args, Attribute attribute) {
  const std::string_view signature = info(op).signature;
  if (const size_t fixed = std::string_view("1hwd").find(signature[0]); fixed != std::string_view::npos) {
    return emit(op, Type(fixed), args, attribute);
  }
  const size_t alike = signature.substr(2).find(signature[0]);
  if (signature[0] == '?' || alike >= args.size()) fail(Failure::Internal, "{} needs a result type", info(op).text);
  return emit(op, type(args.begin()[alike]), args, attribute);
}

void Builder::effect(Op op, std::vector<Value> args, Attribute attribute) {
  function_.blocks[block_].insts.push_back({op, 0, Value(0), site_, attribute, std::move(args)});
}

Value Builder::resize(Value value, Type to, bool is_signed) {
  if (type(value) == to) return value;
  return emit(to < type(value) ? Op::Trunc : is_signed ? Op::SExt : Op::ZExt, to, {value});
}

Value Builder::special(Special which) {
  return emit(Op::Special, has_64_bits(which) ? Type::B64 : Type::B32, {}, which);
}

Value Builder::load(Type result, Value predicate, Value address, Access access) {
  return emit(Op::Load, result, {predicate, address}, access);
}

void Builder::store(Value predicate, Value address, Value value, Access access) {
  effect(Op::Store, {predicate, address, value}, access);
}

void Builder::jump(BlockId to, std::vector<Value> args) {
  effect(Op::Jump, {});
  function_.blocks[block_].edges = {{to, std::move(args)}};
}

void Builder::branch(Value condition, BlockId yes, BlockId no) {
  effect(Op::Branch, {condition});
  function_.blocks[block_].edges = {{yes, {}}, {no, {}}};
}

void Builder::dispatch(Variable index, std::span<const BlockId> targets) { dispatch_from(index, 0, targets); }

void Builder::dispatch_from(Variable index, uint32_t first, std::span<const BlockId> targets) {
  if (targets.size() == 1) return jump(targets[0]);
  const auto half = uint32_t(targets.size() / 2);
  const BlockId low = function_.new_block();
  const BlockId high = function_.new_block();
  branch(lt_u(read(index), first + half), low, high);
  move_to(low);
  dispatch_from(index, first, targets.first(half));
  move_to(high);
  dispatch_from(index, first + half, targets.subspan(half));
}

}  // namespace softwarp::ir
