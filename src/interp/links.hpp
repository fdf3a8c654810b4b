// The links of a chain, on vectors of the processor's own width. Each hands its result to the next in registers, since
// loading what was just stored takes several times as long as the arithmetic. Their last calls compile to jumps.
#pragma once

#include "interp/program.hpp"
#include "support/host/vectors.hpp"

namespace softwarp::interp {

// A fast op, and which of its loads and stores it can do without.
struct Form {
  enum Flag : uint8_t { kFirstIsLatest = 1, kSecondIsImmediate = 2, kThirdIsImmediate = 4, kIsPassedOn = 8 };
  static constexpr unsigned kVariants = 16;

  uint16_t code = 0;

  static constexpr Form of(FastOp fast_op) { return {uint16_t(unsigned(fast_op) * kVariants)}; }
  constexpr Form with(Flag flag) const { return {uint16_t(code | flag)}; }
  constexpr bool has(Flag flag) const { return code & flag; }
  constexpr FastOp fast_op() const { return FastOp(code / kVariants); }
  constexpr bool gives_words() const { return fast_op() != FastOp::None && fast_op() < FastOp::Eq; }
  constexpr unsigned operands() const {
    if (fast_op() == FastOp::None || fast_op() == FastOp::End) return 0;
    return fast_op() == FastOp::FFma || fast_op() == FastOp::Mad ? 3 : 2;
  }
  constexpr bool is_possible() const {
    if (!operands()) return code % kVariants == 0;
    return (operands() == 3 || !has(kThirdIsImmediate)) && (gives_words() || !has(kIsPassedOn));
  }
};

// For a run of micro-ops that are not fast ops. It is apart from the links, which would have to align the stack for its
// calls.
template <typename Registers>
[[gnu::noinline]] const MicroOp* call_out(Activation& m, const MicroOp* uop) {
  for (; uop->fast_op == FastOp::None; ++uop) {
    if (m.is_observed && !uop->is_arithmetic) return uop;
    m.perform(*uop);
  }
  return uop->fast_op == FastOp::End ? uop : Registers::start(m, uop);
}

// Vectors go by reference here: this code is for no particular processor until it is inlined in a link.
template <typename Registers, Form form>
class Link {
  using Words = typename Registers::Words;
  using Reals = typename Registers::Reals;
  using enum FastOp;
  static constexpr FastOp kOp = form.fast_op();
  static constexpr bool kIsNegated = kOp == Ne || kOp == LeS || kOp == LeU;
  static constexpr unsigned kLanes = sizeof(Words) / sizeof(uint32_t);
  static constexpr unsigned kParts = ir::kWarpSize / kLanes;

 public:
  static constexpr bool kLeaves = kOp == None || kOp == End;

  static const MicroOp* leave(Activation& m, const MicroOp* uop) {
    if (kOp == None) return call_out<Registers>(m, uop);
    host::leave_registers();
    return uop;
  }

  static void run(const Activation& m, const MicroOp& uop, Words (&latest)[kParts]) {
    void* to = m.at(uop.places[0]);
    const Words* first = m.at<Words>(uop.places[1]);
    const Words* second = m.at<Words>(uop.places[2]);
    const Words* third = m.at<Words>(uop.places[3]);
    Words second_immediate;
    Words third_immediate;
    Registers::fill(second_immediate, uop.immediates[0]);
    Registers::fill(third_immediate, uop.immediates[1]);
    exec::Mask holds = 0;
#pragma GCC unroll 8
    for (unsigned part = 0; part < kParts; ++part) {
      Words& a = latest[part];
      if (!form.has(Form::kFirstIsLatest)) a = first[part];
      const Words& b = form.has(Form::kSecondIsImmediate) ? second_immediate : second[part];
      if constexpr (form.gives_words()) {
        compute(a, b, form.has(Form::kThirdIsImmediate) ? third_immediate : third[part]);
        if (!form.has(Form::kIsPassedOn)) static_cast<Words*>(to)[part] = a;
      } else {
        holds |= compare(a, b) << part * kLanes;
      }
    }
    if constexpr (!form.gives_words()) *static_cast<exec::Mask*>(to) = kIsNegated ? ~holds : holds;
  }

 private:
  static void compute(Words& a, const Words& b, const Words& c) {
    if constexpr (kOp == Add) a += b;
    if constexpr (kOp == Sub) a -= b;
    if constexpr (kOp == Mul) a *= b;
    if constexpr (kOp == And) a &= b;
    if constexpr (kOp == Or) a |= b;
    if constexpr (kOp == Xor) a ^= b;
    if constexpr (kOp == Shl) a <<= b;
    if constexpr (kOp == ShrU) a >>= b;
    if constexpr (kOp == FAdd) a = Words(Reals(a) + Reals(b));
    if constexpr (kOp == FSub) a = Words(Reals(a) - Reals(b));
    if constexpr (kOp == FMul) a = Words(Reals(a) * Reals(b));
    if constexpr (kOp == FFma) Registers::fma(a, b, c);
    if constexpr (kOp == Mad) a = a * b + c;
  }

  // Before any negation.
  static uint32_t compare(const Words& a, const Words& b) {
    if constexpr (kOp == Eq || kOp == Ne) return Registers::equal(a, b);
    constexpr uint32_t kBias = kOp == LtU || kOp == LeU ? 0x80000000 : 0;
    return kIsNegated ? Registers::less(b ^ kBias, a ^ kBias) : Registers::less(a ^ kBias, b ^ kBias);
  }
};

}  // namespace softwarp::interp
