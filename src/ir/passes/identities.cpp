// Constants stand on the right. Small added constants move outward, where accesses take them as displacements;
// truncations and zero extensions move inward, toward the width at which the values began.
#include <bit>

#include "ir/passes/value_numbering.hpp"
#include "ir/scalar_operations.hpp"

namespace softwarp::ir {
namespace {

using Result = std::optional<Value>;

class Identities {
 public:
  Identities(ValueNumbering& values, const Expression& expression)
      : v_(values),
        e_(expression),
        a_(e_.args[0]),
        b_(e_.args[1]),
        inner_(v_.expression(a_)),
        c_(e_.arity > 1 ? v_.known(b_) : std::nullopt),
        all_(all_ones(e_.type)) {}

  Result run() {
    switch (e_.op) {
      case Op::Add: return add();
      case Op::Sub: return subtract();
      case Op::Mul: return multiply();
      case Op::DivS:
      case Op::DivU:
      case Op::RemS:
      case Op::RemU: return divide();
      case Op::MinU: return c_ && v_.ones(a_) <= *c_ ? Result(a_) : std::nullopt;
      case Op::And: return bit_and();
      case Op::Or: return bit_or();
      case Op::Xor: return bit_xor();
      case Op::Shl: return shift_left();
      case Op::ShrS: return c_ == 0 ? a_ : is_positive(a_) ? Result(v_.make(Op::ShrU, a_, b_)) : std::nullopt;
      case Op::ShrU: return shift_right();
      case Op::Eq:
      case Op::Ne: return equality();
      case Op::LtS:
      case Op::LtU:
      case Op::LeS:
      case Op::LeU: return order();
      case Op::Select: return select();
      case Op::ZExt: return zero_extend();
      case Op::SExt: return is_positive(a_) ? Result(resize(a_)) : std::nullopt;
      case Op::Trunc: return truncate();
      case Op::UToF: return is_positive(a_) ? Result(v_.make(Op::SToF, e_.type, {a_}, e_.attribute)) : std::nullopt;
      case Op::FNeg: return inner_.op == Op::FNeg ? Result(inner_.args[0]) : std::nullopt;
      case Op::FFlush: return is_flushed(a_) ? Result(a_) : std::nullopt;
      case Op::Permute: return v_.known(a_) ? Result(a_) : std::nullopt;
      default: return std::nullopt;
    }
  }

 private:
  Type type(Value value) const { return v_.function.type(value); }
  Value constant(uint64_t bits) { return v_.constant(e_.type, bits); }
  Value invert(Value predicate) { return v_.make(Op::Xor, predicate, 1U); }
  bool is_positive(Value value) const { return v_.ones(value) <= all_ones(type(value)) / 2; }

  Value resize(Value value) {
    return type(value) == e_.type ? value : v_.make(type(value) < e_.type ? Op::ZExt : Op::Trunc, e_.type, {value});
  }

  // The constant in `x op constant`.
  std::optional<uint64_t> constant_of(const Expression& e, Op op) const {
    return e.op == op ? v_.known(e.args[1]) : std::nullopt;
  }
  std::optional<uint64_t> displacement_of(const Expression& e) const {
    constexpr int64_t kReach = 1 << 22;
    const auto added = constant_of(e, Op::Add);
    return added && sign_extend(*added, e.type) > -kReach && sign_extend(*added, e.type) < kReach ? added
                                                                                                  : std::nullopt;
  }

  bool is_flushed(Value value, int depth = 3) const {
    if (const auto bits = v_.known(value)) return scalar::flush(uint32_t(*bits)) == *bits;
    const Expression e = v_.expression(value);
    if (e.op == Op::FFlush || e.op == Op::SToF || e.op == Op::UToF || e.op == Op::HalfToF) return true;
    const auto mode = e.attribute.as<FloatMode>();
    if (info(e.op).attribute == AttributeKind::Float && mode.ftz && !mode.ftz_is_optional) return true;
    const auto operand_is = [&](size_t i) { return depth && is_flushed(e.args[i], depth - 1); };
    if (e.op == Op::FMin || e.op == Op::FMax) return operand_is(0) && operand_is(1);
    return (e.op == Op::FAbs || e.op == Op::FNeg || e.op == Op::Permute) && operand_is(0);
  }

  Result add() {
    if (c_ == 0) return a_;
    if (c_) {
      const auto earlier = constant_of(inner_, Op::Add);
      return earlier ? Result(v_.make(Op::Add, inner_.args[0], *earlier + *c_)) : std::nullopt;
    }
    for (const auto& [sum, other] : {std::pair(inner_, b_), std::pair(v_.expression(b_), a_)}) {
      if (const auto d = displacement_of(sum)) return v_.make(Op::Add, v_.make(Op::Add, sum.args[0], other), *d);
      if (sum.op == Op::Sub && sum.args[1] == other) return sum.args[0];
    }
    return std::nullopt;
  }

  Result subtract() {
    if (c_) return v_.make(Op::Add, a_, -*c_);
    if (a_ == b_) return constant(0);
    if (inner_.op == Op::Add && inner_.args[0] == b_) return inner_.args[1];
    if (inner_.op == Op::Add && inner_.args[1] == b_) return inner_.args[0];
    if (const auto d = displacement_of(inner_)) return v_.make(Op::Add, v_.make(Op::Sub, inner_.args[0], b_), *d);
    return std::nullopt;
  }

  Result multiply() {
    if (!c_) return std::nullopt;
    if (std::has_single_bit(*c_)) return v_.make(Op::Shl, a_, std::countr_zero(*c_));
    if (const auto d = displacement_of(inner_)) return v_.make(Op::Add, v_.make(Op::Mul, inner_.args[0], b_), *d * *c_);
    return std::nullopt;
  }

  Result divide() {
    const bool wants_quotient = e_.op == Op::DivS || e_.op == Op::DivU;
    const Op unsigned_op = wants_quotient ? Op::DivU : Op::RemU;
    if (e_.op != unsigned_op)
      return is_positive(a_) && is_positive(b_) ? Result(v_.make(unsigned_op, a_, b_)) : std::nullopt;
    if (!c_ || !std::has_single_bit(*c_)) return std::nullopt;
    return wants_quotient ? v_.make(Op::ShrU, a_, std::countr_zero(*c_)) : v_.make(Op::And, a_, *c_ - 1);
  }

  // Of the operands of an Or, the one that alone decides these bits.
  Result deciding_operand(const Expression& e, uint64_t bits) const {
    if (e.op != Op::Or) return std::nullopt;
    if (!(v_.ones(e.args[0]) & bits)) return e.args[1];
    return v_.ones(e.args[1]) & bits ? std::nullopt : Result(e.args[0]);
  }

  Result bit_and() {
    if (a_ == b_) return a_;
    if (!c_) return std::nullopt;
    if (!(v_.ones(a_) & ~*c_)) return a_;
    if (const auto earlier = constant_of(inner_, Op::And)) return v_.make(Op::And, inner_.args[0], *earlier & *c_);
    if (const Result part = deciding_operand(inner_, *c_)) return v_.make(Op::And, *part, b_);
    // Tests of alignment come down to the pointer that the address began with.
    if (inner_.op == Op::Add && *c_ < 32) {
      const Value low = v_.make(Op::And, inner_.args[0], std::bit_ceil(*c_ + 1) - 1);
      const Value other = v_.make(Op::And, inner_.args[1], std::bit_ceil(*c_ + 1) - 1);
      if (v_.known(low) == 0 || v_.known(other) == 0) return v_.make(Op::And, v_.make(Op::Or, low, other), b_);
    }
    return std::nullopt;
  }

  Result bit_or() {
    if (a_ == b_ || c_ == 0) return a_;
    if (c_ == all_) return b_;
    if (c_ && *c_ < 1 << 22 && e_.type >= Type::B32 && !(v_.ones(a_) & *c_)) return v_.make(Op::Add, a_, b_);
    return std::nullopt;
  }

  Result bit_xor() {
    if (a_ == b_) return constant(0);
    if (c_ == 0) return a_;
    const auto earlier = constant_of(inner_, Op::Xor);
    return c_ && earlier ? Result(v_.make(Op::Xor, inner_.args[0], *earlier ^ *c_)) : std::nullopt;
  }

  Result shift_left() {
    if (c_ == 0) return a_;
    if (!c_ || *c_ >= width(e_.type)) return std::nullopt;
    const auto earlier = constant_of(inner_, Op::Shl);
    if (earlier && *earlier < 64) return v_.make(Op::Shl, inner_.args[0], *earlier + *c_);
    if (const auto d = displacement_of(inner_))
      return v_.make(Op::Add, v_.make(Op::Shl, inner_.args[0], b_), *d << *c_);
    return std::nullopt;
  }

  Result shift_right() {
    if (c_ == 0) return a_;
    if (!c_ || *c_ >= width(e_.type)) return std::nullopt;
    const auto earlier = constant_of(inner_, Op::ShrU);
    if (earlier && *earlier < 64) return v_.make(Op::ShrU, inner_.args[0], *earlier + *c_);
    if (constant_of(inner_, Op::Shl) == c_) return v_.make(Op::And, inner_.args[0], all_ >> *c_);
    if (const Result part = deciding_operand(inner_, all_ << *c_)) return v_.make(Op::ShrU, *part, b_);
    if (const auto kept = constant_of(inner_, Op::And)) {
      return v_.make(Op::And, v_.make(Op::ShrU, inner_.args[0], b_), *kept >> *c_);
    }
    return std::nullopt;
  }

  Result equality() {
    const bool wants_equal = e_.op == Op::Eq;
    if (a_ == b_) return constant(wants_equal);
    if (!c_) return std::nullopt;
    if (*c_ & ~v_.ones(a_)) return constant(!wants_equal);
    std::optional<uint64_t> yes;
    std::optional<uint64_t> no;
    if (inner_.op == Op::Select) yes = v_.known(inner_.args[1]), no = v_.known(inner_.args[2]);
    if (inner_.op == Op::ZExt && type(inner_.args[0]) == Type::B1) yes = 1, no = 0;
    if (!yes || !no) return std::nullopt;
    return v_.make(Op::Select, Type::B1,
                   {inner_.args[0], constant((yes == c_) == wants_equal), constant((no == c_) == wants_equal)});
  }

  Result order() {
    const bool is_strict = e_.op == Op::LtS || e_.op == Op::LtU;
    if (a_ == b_) return constant(!is_strict);
    if ((e_.op == Op::LtS || e_.op == Op::LeS) && !(is_positive(a_) && is_positive(b_))) return std::nullopt;
    const auto holds = [&](uint64_t x, uint64_t y) { return is_strict ? x < y : x <= y; };
    if (holds(v_.ones(a_), c_.value_or(0))) return constant(1);
    if (!holds(v_.known(a_).value_or(0), v_.ones(b_))) return constant(0);
    return std::nullopt;
  }

  Result select() {
    const Value yes = e_.args[1];
    const Value no = e_.args[2];
    if (const auto settled = v_.known(a_)) return *settled ? yes : no;
    if (yes == no) return yes;
    if (constant_of(inner_, Op::Xor) == 1) return v_.make(Op::Select, e_.type, {inner_.args[0], no, yes});
    const Expression chosen = v_.expression(yes);
    if (chosen.op == Op::Load && chosen.args[0] == a_ && v_.known(no) == 0) return yes;
    if (const Expression other = v_.expression(no); other.op == Op::Select && other.args[0] == a_) {
      return v_.make(Op::Select, e_.type, {a_, yes, other.args[2]});
    }
    if (e_.type != Type::B1) return std::nullopt;
    if (const auto bit = v_.known(yes)) return *bit ? v_.make(Op::Or, a_, no) : v_.make(Op::And, invert(a_), no);
    if (const auto bit = v_.known(no)) return *bit ? v_.make(Op::Or, invert(a_), yes) : v_.make(Op::And, a_, yes);
    return std::nullopt;
  }

  Result zero_extend() {
    const Type narrow = type(a_);
    if (narrow == Type::B1) return std::nullopt;
    const Value x = inner_.args[0];
    if (inner_.op == Op::ZExt) return resize(x);
    if (inner_.op == Op::Trunc && type(x) <= e_.type) return v_.make(Op::And, resize(x), all_ones(narrow));
    if (const auto d = constant_of(inner_, Op::Add); d && v_.ones(x) + *d <= all_ones(narrow)) {
      return v_.make(Op::Add, resize(x), *d);
    }
    // 16-bit lanes are no faster than 32-bit ones, and changing width costs.
    const bool keeps_zeros =
        inner_.op == Op::And || inner_.op == Op::Or || inner_.op == Op::Xor || inner_.op == Op::ShrU;
    if (narrow == Type::B16 && e_.type == Type::B32 && keeps_zeros &&
        (v_.known(inner_.args[1]) || inner_.op == Op::Or)) {
      return v_.make(inner_.op, resize(x), resize(inner_.args[1]));
    }
    return std::nullopt;
  }

  bool narrows_freely(Value value, int depth = 3) const {
    const Expression e = v_.expression(value);
    if (v_.known(value) || e.op == Op::ZExt || e.op == Op::SExt) return true;
    return depth && wraps(e) && narrows_freely(e.args[0], depth - 1) && narrows_freely(e.args[1], depth - 1);
  }

  // Whether the low bits of the result depend on the low bits of the operands alone.
  bool wraps(const Expression& e) const {
    return e.op == Op::Add || e.op == Op::Sub || e.op == Op::Mul || e.op == Op::And || e.op == Op::Or ||
           constant_of(e, Op::Shl).value_or(64) < 64;
  }

  Result truncate() {
    const Value x = inner_.args[0];
    if (inner_.op == Op::ZExt || inner_.op == Op::Trunc) return resize(x);
    if (inner_.op == Op::SExt) return type(x) < e_.type ? v_.make(Op::SExt, e_.type, {x}) : resize(x);
    if (const Result part = deciding_operand(inner_, all_)) return resize(*part);
    if (e_.type == Type::B32 && wraps(inner_) && (narrows_freely(x) || narrows_freely(inner_.args[1]))) {
      return v_.make(inner_.op, resize(x), resize(inner_.args[1]));
    }
    return std::nullopt;
  }

  ValueNumbering& v_;
  const Expression& e_;
  Value a_;
  Value b_;
  Expression inner_;           // what the first operand is
  std::optional<uint64_t> c_;  // the second, if it is a constant
  uint64_t all_;
};

}  // namespace

std::optional<Value> apply_identities(ValueNumbering& values, const Expression& expression) {
  return expression.arity ? Identities(values, expression).run() : std::nullopt;
}

}  // namespace softwarp::ir
