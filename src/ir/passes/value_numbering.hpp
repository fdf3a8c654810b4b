#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/cfg.hpp"

namespace softwarp::ir {

// An operation of at most three operands, with one result.
struct Expression {
  Op op = Op::Exit;  // which stands for a value of which nothing is known
  Type type{};
  uint8_t arity = 0;
  std::array<Value, 3> args{};
  Attribute attribute;

  bool operator==(const Expression&) const = default;
};

// Writes the instructions of a function anew, block after block in order, and knows what each value written so far is.
class ValueNumbering {
 public:
  explicit ValueNumbering(Function& function);

  Function& function;

  void start_block(BlockId block, std::vector<Inst>& output);
  void set_site(uint32_t site) { site_ = site; }
  // Appends an instruction as it is.
  void keep(Inst inst);

  // Whether an earlier Trap on this predicate has shown it to be false here. Afterwards, one has.
  bool has_passed(Value predicate);

  // The simplest value that equals the expression: a constant, an earlier value or a new one.
  Value make(Expression expression);
  Value make(Op op, Type type, std::initializer_list<Value> args, Attribute attribute = {});
  // The same, for a result as wide as the operands.
  Value make(Op op, Value a, Value b) { return make(op, function.type(a), {a, b}); }
  Value make(Op op, Value a, uint64_t b) { return make(op, a, constant(function.type(a), b)); }
  Value constant(Type type, uint64_t bits);

  Expression expression(Value value) const { return expressions_[value]; }
  uint64_t ones(Value value) const { return ones_[value]; }
  std::optional<uint64_t> known(Value value) const;

 private:
  struct Hash {
    size_t operator()(const Expression& expression) const;
  };
  void learn_new_values();

  Dominators dominators_;
  Loops loops_;
  BlockId block_{};
  uint32_t site_ = 0;
  unsigned depth_ = 0;
  std::vector<Inst>* output_ = nullptr;
  std::vector<Expression> expressions_;
  std::vector<uint64_t> ones_;
  std::unordered_map<Expression, std::pair<Value, BlockId>, Hash> available_;
};

// A simpler form of an expression whose operands are simple already, if an identity gives one.
std::optional<Value> apply_identities(ValueNumbering& values, const Expression& expression);

}  // namespace softwarp::ir
