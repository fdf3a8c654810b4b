#include "debug/annotate.hpp"

#include <utility>

#include "ir/rewrite.hpp"

namespace softwarp::debug {

using namespace ir;

void annotate(Unit& unit, const lower::DebugSymbols& symbols) {
  for (uint32_t number = 0; number < unit.functions.size(); ++number) {
    const size_t registers = symbols.functions[number].registers.size();
    bool has_entered = false;
    rewrite(unit.functions[number], [&](Rewriter& b, const Inst& inst) {
      const Value all = b.boolean(true);
      if (!std::exchange(has_entered, true)) b.effect(Op::Note, {all, b.u32(number), b.op(Op::Frame, {})}, kEntered);
      if (inst.op == Op::Return) b.effect(Op::Note, {all}, kReturned);
      if (inst.op == Op::Write && inst.attribute.bits() < registers)
        b.effect(Op::Note, {all, b.u32(inst.attribute.bits()), inst.args[0]}, kWritten);
      return inst.op == Op::Trap && is_brkpt(unit, inst.site);
    });
  }
}

}  // namespace softwarp::debug
