// Barriers, and what the lanes of a warp do together.
#include "lower/context.hpp"

namespace softwarp::lower {
namespace {

using ir::Collective;

constexpr unsigned kBarrierCount = 16;

Value sync(Context& c, Collective collective, Value members, Value value) {
  return c.op(Op::Sync, {members, value, c.u32(0)}, collective);
}

// The last operand. The old forms without .sync take the lanes that happen to be running.
Value members(Context& c) { return c.has("sync") ? c.source(c.operand_count() - 1) : c.op(Op::ActiveMask, {}); }

Value ballot(Context& c, Value predicate) {
  return c.has("sync") ? sync(c, Collective::Ballot, members(c), predicate) : c.op(Op::Vote, {predicate});
}

}  // namespace

void lower_barrier(Context& c) {
  const bool reduces = c.has("red");
  const size_t first = reduces ? 1 : 0;
  const bool has_count = c.operand_count() == (reduces ? 4 : 2);
  if (c.is_immediate(first) && c.immediate(first) >= kBarrierCount) c.invalid(first, "barriers are numbered 0 to 15");
  if (has_count && c.is_immediate(first + 1) && c.immediate(first + 1) % ir::kWarpSize != 0) {
    c.invalid(first + 1, "the count of threads is no multiple of 32");
  }
  c.branch_on_guard();
  if (has_count && !c.is_immediate(first + 1))
    c.trap_if(c.ne(c.bit_and(c.source(first + 1), ir::kWarpSize - 1), 0), Failure::IllegalInstruction);
  Value counted = reduces ? c.source(c.operand_count() - 1) : c.boolean(false);
  if (c.has("and")) counted = c.bit_not(counted);
  const ir::BarrierMode mode{
      c.choose({{"red", ir::BarrierKind::Count}, {"arrive", ir::BarrierKind::Arrive}}, ir::BarrierKind::Sync),
      c.opcode() == "bar" || c.has("aligned")};
  const Value count = c.op(Op::Barrier, {c.source(first), has_count ? c.source(first + 1) : c.u32(0), counted}, mode);
  if (reduces) c.set(0, c.has("popc") ? count : c.has("and") ? c.eq(count, 0) : c.ne(count, 0));
}

void lower_warp_barrier(Context& c) {
  c.branch_on_guard();
  sync(c, Collective::Meet, members(c), c.u32(0));
}

void lower_shfl(Context& c) {
  c.branch_on_guard();
  const Value lane = c.special(ir::Special::Lane);
  const Value operand = c.bit_and(c.source(2), 31);
  const Value bounds = c.source(3);
  const Value segment = c.bit_and(c.shr_u(bounds, 8), 31);
  const Value within = c.bit_xor(segment, 31);
  const Value start = c.bit_and(lane, segment);
  const Value limit = c.bit_or(start, c.bit_and(bounds, within));
  const Value wanted = c.has("up")     ? c.sub(lane, operand)
                       : c.has("down") ? c.add(lane, operand)
                       : c.has("bfly") ? c.bit_xor(lane, operand)
                                       : c.bit_or(start, c.bit_and(operand, within));
  const Value is_valid = c.has("up") ? c.le_s(limit, wanted) : c.le_u(wanted, limit);
  const Value from = c.select(is_valid, wanted, lane);
  c.set(0, c.has("sync") ? c.op(Op::Sync, {members(c), c.source(1), from}, Collective::Shuffle)
                         : c.op(Op::Permute, {c.source(1), from}));
  c.set_second(0, is_valid);
}

// Members that have exited are in no ballot, so "all" asks whether any says no.
void lower_vote(Context& c) {
  c.branch_on_guard();
  const Value predicate = c.source(1);
  if (c.has("ballot")) return c.set(0, ballot(c, predicate));
  if (c.has("any")) return c.set(0, c.ne(ballot(c, predicate), 0));
  const Value all = c.eq(ballot(c, c.bit_not(predicate)), 0);
  c.set(0, c.has("all") ? all : c.bit_or(all, c.eq(ballot(c, predicate), 0)));
}

void lower_match(Context& c) {
  c.branch_on_guard();
  const Value alike = sync(c, Collective::Match, members(c), c.source(1));
  if (c.has("any")) return c.set(0, alike);
  const Value all = c.eq(alike, ballot(c, c.boolean(true)));
  c.set(0, c.select(all, alike, c.u32(0)));
  c.set_second(0, all);
}

void lower_redux(Context& c) {
  using enum Collective;
  c.branch_on_guard();
  const bool is_signed = ptx::is_signed(c.ptx_type());
  const Collective collective = c.choose(
      {{"add", Add}, {"min", is_signed ? MinS : MinU}, {"max", is_signed ? MaxS : MaxU}, {"and", And}, {"or", Or}},
      Xor);
  c.set(0, sync(c, collective, members(c), c.source(1)));
}

// Floats are put in the order of signed integers, with a NaN at the end that wins or at the one that loses.
void lower_float_redux(Context& c) {
  c.branch_on_guard();
  const auto flip_negatives = [&](Value bits) { return c.bit_xor(bits, c.shr_u(c.shr_s(bits, 31), 1)); };
  const auto is_number = [&](Value bits) { return c.le_u(c.bit_and(bits, INT32_MAX), kBinary32.infinity()); };
  const Value value = c.bit_and(c.source(1), c.has("abs") ? INT32_MAX : UINT32_MAX);
  const Value nan = c.u32(c.has("min") == c.has("NaN") ? INT32_MIN : INT32_MAX);
  const Value key = c.select(is_number(value), flip_negatives(value), nan);
  const Value result = flip_negatives(sync(c, c.has("min") ? Collective::MinS : Collective::MaxS, members(c), key));
  c.set(0, c.select(is_number(result), result, c.u32(kBinary32.nan())));
}

void lower_elect(Context& c) {
  if (!c.has_second(0)) c.invalid(0, "expected d|p");
  c.branch_on_guard();
  const Value leader = c.op(Op::Clz, {c.op(Op::Brev, {ballot(c, c.boolean(true))})});
  c.set(0, leader);
  c.set_second(0, c.eq(leader, c.special(ir::Special::Lane)));
}

void lower_activemask(Context& c) {
  c.set(0, c.instruction().guard ? c.op(Op::Vote, {c.guard()}) : c.op(Op::ActiveMask, {}));
}

}  // namespace softwarp::lower
