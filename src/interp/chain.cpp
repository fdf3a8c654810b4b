#include "interp/chain.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "interp/shortcuts.hpp"
#include "support/vectorize.hpp"

namespace softwarp::interp {
namespace {

using ir::Op;

constexpr std::pair<Op, Shortcut> kShortcuts[] = {
    {Op::Add, Shortcut::Add},   {Op::Sub, Shortcut::Sub},   {Op::Mul, Shortcut::Mul},   {Op::And, Shortcut::And},
    {Op::Or, Shortcut::Or},     {Op::Xor, Shortcut::Xor},   {Op::Shl, Shortcut::Shl},   {Op::ShrU, Shortcut::ShrU},
    {Op::FAdd, Shortcut::FAdd}, {Op::FSub, Shortcut::FSub}, {Op::FMul, Shortcut::FMul}, {Op::FFma, Shortcut::FFma},
    {Op::Eq, Shortcut::Eq},     {Op::Ne, Shortcut::Ne},     {Op::LtS, Shortcut::LtS},   {Op::LtU, Shortcut::LtU},
    {Op::LeS, Shortcut::LeS},   {Op::LeU, Shortcut::LeU}};

// In its first two operands.
bool commutes(Shortcut shortcut) {
  using enum Shortcut;
  constexpr Shortcut kCommuting[] = {Add, Mul, And, Or, Xor, FAdd, FMul, FFma, Mad, Eq, Ne};
  return std::ranges::count(kCommuting, shortcut);
}

using Link = decltype(Step::link);

template <typename Processor, Form form>
Link link_for() {
  if constexpr (form.is_possible()) return reinterpret_cast<Link>(Processor::template link<form>);
  return nullptr;
}

template <typename Processor, uint16_t... codes>
std::array<Link, sizeof...(codes)> links(std::integer_sequence<uint16_t, codes...>) {
  return {link_for<Processor, Form{codes}>()...};
}

Link link_of(Form form) {
  constexpr std::make_integer_sequence<uint16_t, Form::of(Shortcut::End).code + 1> kCodes;
  static const auto all = has_avx512() ? links<Avx512>(kCodes) : links<Avx2>(kCodes);
  return all[form.code];
}

}  // namespace

Shortcut shortcut_of(const ir::Function& function, const ir::Inst& inst) {
  const auto* found = std::ranges::find(kShortcuts, inst.op, &std::pair<Op, Shortcut>::first);
  if (found == std::end(kShortcuts) || function.type(inst.args[0]) != ir::Type::B32) return Shortcut::None;
  const bool is_shift = inst.op == Op::Shl || inst.op == Op::ShrU;
  if (is_shift && !(function.is_constant(inst.args[1]) && function.bits(inst.args[1]) < 32)) return Shortcut::None;
  return found->second;
}

void link_steps(std::vector<Step>& steps, const Program& program) {
  Step* previous = nullptr;
  Form previous_form;
  for (Step& step : steps) {
    Form form = Form::of(step.shortcut);
    const auto is_latest = [&](Place place) { return previous_form.gives_words() && previous->places[0] == place; };
    if (commutes(step.shortcut) && is_latest(step.places[2])) std::swap(step.places[1], step.places[2]);
    if (form.operands() && is_latest(step.places[1])) {
      form = form.with(Form::kFirstIsLatest);
      if (previous->is_used_once) previous->link = link_of(previous_form.with(Form::kIsPassedOn));
    }
    for (unsigned i = 0; i + 1 < form.operands(); ++i) {
      const Place place = step.places[i + 2];
      if ((place & 3) != kConstants) continue;
      step.immediates[i] = program.constants[place / sizeof(exec::Lanes)].b32[0];
      form = form.with(i ? Form::kThirdIsImmediate : Form::kSecondIsImmediate);
    }
    step.link = link_of(form);
    previous = &step;
    previous_form = form;
  }
}

Chain chain_for_this_processor() { return has_avx512() ? Avx512::start : Avx2::start; }

}  // namespace softwarp::interp
