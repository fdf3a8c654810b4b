#include "interp/chain.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "interp/links.hpp"
#include "ir/float_modes.hpp"

namespace softwarp::interp {
namespace {

using ir::Op;

constexpr std::pair<Op, FastOp> kFastOps[] = {
    {Op::Add, FastOp::Add},   {Op::Sub, FastOp::Sub},   {Op::Mul, FastOp::Mul},   {Op::And, FastOp::And},
    {Op::Or, FastOp::Or},     {Op::Xor, FastOp::Xor},   {Op::Shl, FastOp::Shl},   {Op::ShrU, FastOp::ShrU},
    {Op::FAdd, FastOp::FAdd}, {Op::FSub, FastOp::FSub}, {Op::FMul, FastOp::FMul}, {Op::FFma, FastOp::FFma},
    {Op::Eq, FastOp::Eq},     {Op::Ne, FastOp::Ne},     {Op::LtS, FastOp::LtS},   {Op::LtU, FastOp::LtU},
    {Op::LeS, FastOp::LeS},   {Op::LeU, FastOp::LeU}};

// In its first two operands.
bool commutes(FastOp fast_op) {
  using enum FastOp;
  constexpr FastOp kCommuting[] = {Add, Mul, And, Or, Xor, FAdd, FMul, FFma, Mad, Eq, Ne};
  return std::ranges::count(kCommuting, fast_op);
}

using AnyLink = decltype(MicroOp::link);

template <typename Registers, Form form>
AnyLink link_for() {
  if constexpr (form.is_possible())
    return reinterpret_cast<AnyLink>(&Registers::template link<Link<Registers, form>, Activation, MicroOp>);
  return nullptr;
}

template <typename Registers, uint16_t... codes>
std::array<AnyLink, sizeof...(codes)> links(std::integer_sequence<uint16_t, codes...>) {
  return {link_for<Registers, Form{codes}>()...};
}

AnyLink link_of(Form form) {
  constexpr std::make_integer_sequence<uint16_t, Form::of(FastOp::End).code + 1> kCodes;
  static const auto all =
      host::has_wide_vectors() ? links<host::WideRegisters>(kCodes) : links<host::Registers>(kCodes);
  return all[form.code];
}

}  // namespace

FastOp fast_op_of(const ir::Function& function, const ir::Inst& inst) {
  const auto* found = std::ranges::find(kFastOps, inst.op, &std::pair<Op, FastOp>::first);
  if (found == std::end(kFastOps) || function.type(inst.args[0]) != ir::Type::B32) return FastOp::None;
  if (!host::kHasGpuFloats && ir::flushes_rounded(function, inst)) return FastOp::None;
  const bool is_shift = inst.op == Op::Shl || inst.op == Op::ShrU;
  if (is_shift && !(function.is_constant(inst.args[1]) && function.bits(inst.args[1]) < 32)) return FastOp::None;
  return found->second;
}

void link_uops(std::vector<MicroOp>& uops, const Program& program) {
  MicroOp* previous = nullptr;
  Form previous_form;
  for (MicroOp& uop : uops) {
    Form form = Form::of(uop.fast_op);
    const auto is_latest = [&](Place place) { return previous_form.gives_words() && previous->places[0] == place; };
    if (commutes(uop.fast_op) && is_latest(uop.places[2])) std::swap(uop.places[1], uop.places[2]);
    if (form.operands() && is_latest(uop.places[1])) {
      form = form.with(Form::kFirstIsLatest);
      if (previous->is_used_once) previous->link = link_of(previous_form.with(Form::kIsPassedOn));
    }
    for (unsigned i = 0; i + 1 < form.operands(); ++i) {
      const Place place = uop.places[i + 2];
      if ((place & 3) != kConstants) continue;
      uop.immediates[i] = program.constants[place / sizeof(exec::Lanes)].b32[0];
      form = form.with(i ? Form::kThirdIsImmediate : Form::kSecondIsImmediate);
    }
    uop.link = link_of(form);
    previous = &uop;
    previous_form = form;
  }
}

Chain chain_for_this_processor() {
  return host::has_wide_vectors() ? host::WideRegisters::start<Activation, MicroOp>
                                  : host::Registers::start<Activation, MicroOp>;
}

}  // namespace softwarp::interp
