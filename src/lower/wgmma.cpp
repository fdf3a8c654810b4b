#include "lower/wgmma.hpp"

#include <algorithm>

#include "ir/routines.hpp"
#include "lower/cluster.hpp"
#include "lower/function_state.hpp"
#include "lower/matrix.hpp"

namespace softwarp::lower {
namespace {

using ir::RoutineId;
using Register = AccumulatorTransfer::Register;

// Calls `move` for runs of neighbouring places, with the registers that stand for them. Several may stand for one.
void for_each_run(const AccumulatorTransfer& transfer, auto move) {
  for (std::span<const Register> rest = transfer.registers; !rest.empty();) {
    const Register first = rest[0];
    size_t length = 1;
    while (length < rest.size() && rest[length].buffer == first.buffer &&
           rest[length].index <= rest[length - 1].index + 1 && rest[length].index < first.index + ir::kMaxResults) {
      ++length;
    }
    const unsigned count = rest[length - 1].index + 1 - first.index;
    move(ir::AccumulatorRun{first.buffer, uint8_t(first.index), uint8_t(count), transfer.pending}, rest.first(length));
    rest = rest.subspan(length);
  }
}

void put(Context& c, const AccumulatorTransfer& transfer) {
  for_each_run(transfer, [&](ir::AccumulatorRun run, std::span<const Register> registers) {
    std::vector<Value> args(1 + run.count, constant_operand(c, run));
    for (const Register& reg : registers)
      args[1 + reg.index - run.first] = c.get(c.state().register_variable(reg.number));
    c.routine(RoutineId::PutAccumulators, kNoResults, std::move(args));
  });
}

void fetch(Context& c, const AccumulatorTransfer& transfer, Value predicate) {
  for_each_run(transfer, [&](ir::AccumulatorRun run, std::span<const Register> registers) {
    const std::vector<Value> values =
        c.emit(Op::Routine, std::vector(run.count, Type::B32), {predicate, constant_operand(c, run)},
               ir::RoutineUse{RoutineId::FetchAccumulators});
    for (const Register& reg : registers)
      c.assign(c.state().register_variable(reg.number), values[reg.index - run.first]);
  });
}

bool is_negative(const Context& c, size_t index) {
  const auto sign = int32_t(c.immediate(index));
  if (sign != 1 && sign != -1) c.invalid(index, "a matrix is scaled by 1 or -1");
  return sign < 0;
}

}  // namespace

void lower_between_transfers(Context& c, const ptx::Instruction& instruction, const AccumulatorSteps& steps) {
  c.set_site(c.state().unit().add_site(c.state().module_number(), instruction));
  const bool needs_guard = steps.fetch_before.pending == ir::Pending::AreMissed && instruction.guard;
  fetch(c, steps.fetch_before, needs_guard ? c.read_operand(*instruction.guard, ptx::Type::Pred) : c.boolean(true));
  put(c, steps.put_before);
  c.lower(instruction);
  fetch(c, steps.fetch_after, c.boolean(true));
  put(c, steps.put_after);
}

void lower_wgmma(Context& c) {
  const MatrixSizes sizes = matrix_sizes(c);
  const ir::Encoding d = encoding_of(c.ptx_type());
  expect_registers(c, 0, sizes.n / (d == ir::Encoding::F16 ? 4 : 2));
  const AccumulatorSteps* steps = c.state().accumulator_steps(c.instruction());
  if (!steps || steps->buffer.column_groups == 0) c.invalid(0, "every accumulator must be a register");

  ir::ProductForm form{encoding_of(c.ptx_type(1)), encoding_of(c.ptx_type(2)), d, d};
  form.k = sizes.k;
  form.saturates = c.has("satfinite");
  form.sparse = c.has("sp");
  if (form.sparse) form.selector = c.immediate(4);
  if (c.options().hopper_sums) form.summing = ir::Summing::HopperWgmma;

  const size_t adds_d = form.sparse ? 5 : 3;
  ir::WgmmaUse use{steps->buffer, c.length(1) > 1};
  if (d != ir::Encoding::S32) use.negates = is_negative(c, adds_d + 1) != is_negative(c, adds_d + 2);
  if (ir::encoded_bits(form.a) == 16) {
    use.a_transposed = !use.a_in_registers && c.immediate(adds_d + 3);
    use.b_transposed = c.immediate(c.operand_count() - 1);
  }

  gather_warp(c);
  std::vector args{constant_operand(c, use), constant_operand(c, form), c.source(2), c.source(adds_d),
                   form.sparse ? c.source(3) : c.u32(0)};
  for (const Value a : c.sources(1)) args.push_back(a);
  c.routine(RoutineId::Wgmma, kNoResults, std::move(args));
}

void lower_wgmma_commit(Context& c) {
  gather_warp(c);
  c.routine(RoutineId::CommitWgmma, kNoResults, {});
}

void lower_wgmma_wait(Context& c) {
  gather_warp(c);
  await(c, RoutineId::AwaitWgmma, {}, c.immediate(0));
}

}  // namespace softwarp::lower
