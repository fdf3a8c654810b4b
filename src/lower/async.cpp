// cp.async and mbarrier. Copies are deferred, but for observers: to them, each is a load and a store that happen at
// once, with notes that say when they are awaited, so that all that they know of accesses holds for copies too.
#include "ir/async.hpp"

#include "ir/mbarrier.hpp"
#include "ir/routines.hpp"
#include "lower/cluster.hpp"

namespace softwarp::lower {
namespace {

using ir::MbarrierKind;
using ir::MbarrierState;

constexpr unsigned kWordBytes = 4;

void note(Context& c, ir::NoteKind kind, std::initializer_list<Value> operands = {}) {
  std::vector<Value> args{c.guard()};
  args.insert(args.end(), operands);
  c.effect(Op::Note, std::move(args), kind);
}

ir::Access copying(ir::Space space, uint8_t bytes) { return {.space = space, .bytes = bytes, .async = true}; }

std::vector<Value> load_words(Context& c, Value predicate, Value from, unsigned bytes) {
  const std::vector<Type> types(bytes / kWordBytes, Type::B32);
  return c.emit(Op::Load, types, {predicate, from}, copying(ir::Space::Global, kWordBytes));
}

// Reads `wanted` bytes and not one more, since the rest may lie past the end of an allocation. Zeros follow them.
std::vector<Value> load_prefix(Context& c, Value from, unsigned bytes, Value wanted) {
  const Value is_whole = c.le_u(c.u32(bytes), wanted);
  std::vector<Value> words = load_words(c, c.bit_and(c.guard(), is_whole), from, bytes);

  // Each bit of a partial size stands for one aligned piece.
  const Value part = c.select(is_whole, c.u32(0), wanted);
  const auto takes = [&](Value condition) { return c.bit_and(c.guard(), condition); };
  const auto at = [&](Value offset) { return c.add(from, c.resize(offset, Type::B64)); };
  Value tail = c.u32(0);
  for (const uint8_t size : {2, 1}) {
    const Value offset = c.bit_and(part, ~uint64_t{2U * size - 1});
    const Value piece =
        c.load(Type::B32, takes(c.ne(c.bit_and(part, size), 0)), at(offset), copying(ir::Space::Global, size));
    tail = c.bit_or(tail, c.shl(piece, c.shl(c.bit_and(offset, 3), 3)));
  }
  const Value whole_words = c.shr_u(part, 2);
  for (unsigned index = 0; index < words.size(); ++index) {
    Value rest = c.select(c.eq(whole_words, index), tail, c.u32(0));
    if (index + 1 < words.size()) {
      const Value is_inside = takes(c.lt_u(c.u32(index), whole_words));
      rest = c.bit_or(rest, load_words(c, is_inside, at(c.u32(index * kWordBytes)), kWordBytes)[0]);
    }
    words[index] = c.bit_or(words[index], rest);
  }
  return words;
}

uint32_t variant(const Context& c, MbarrierKind kind) { return ir::MbarrierUse{kind, c.has("relaxed")}.variant(); }

Value update(Context& c, MbarrierKind kind, Value barrier, Value count) {
  return c.routine(ir::RoutineId::Mbarrier, Type::B64, {barrier, count}, variant(c, kind));
}

void check_semantics(const Context& c) {
  const bool has_order = c.has("relaxed") || c.has("release") || c.has("acquire");
  if (has_order != (c.has("cta") || c.has("cluster"))) c.invalid("a memory order and a scope must come together");
}

void copy_at_once(Context& c, Value to, Value from, unsigned bytes) {
  std::vector<Value> words;
  if (c.operand_count() - c.has("L2::cache_hint") == 3) {
    words = load_words(c, c.guard(), from, bytes);
  } else if (c.operand_type(3) == ptx::Type::Pred) {
    words = load_words(c, c.bit_and(c.guard(), c.bit_not(c.source(3))), from, bytes);
  } else {
    words = load_prefix(c, from, bytes, c.source(3));
  }
  words.insert(words.begin(), {c.guard(), to});
  c.effect(Op::Store, std::move(words), copying(ir::Space::Shared, kWordBytes));
}

Value bytes_to_read(Context& c, unsigned bytes) {
  if (c.operand_count() - c.has("L2::cache_hint") == 3) return c.u32(bytes);
  if (c.operand_type(3) == ptx::Type::Pred) return c.select(c.source(3), c.u32(0), c.u32(bytes));
  if (c.is_immediate(3) && c.immediate(3) > bytes) c.invalid(3, "the source's size exceeds the copy's");
  return c.source(3);
}

}  // namespace

void lower_copy_async(Context& c) {
  const Value to = c.address(0, ir::Space::Shared).value;
  const Value from = c.address(1, ir::Space::Global).value;
  const auto bytes = unsigned(c.immediate(2));
  const Value read = bytes_to_read(c, bytes);
  if (c.options().observed) return copy_at_once(c, to, from, bytes);
  c.routine(ir::RoutineId::CopyAsync, kNoResults, {to, from, read}, bytes);
}

void lower_copy_commit(Context& c) {
  if (c.options().observed) return note(c, ir::NoteKind::AsyncCommit);
  c.routine(ir::RoutineId::CommitGroup, kNoResults, {}, uint32_t(ir::GroupKind::Copy));
}

void lower_copy_wait(Context& c) {
  if (c.has("wait_all")) lower_copy_commit(c);
  const Value spared = c.has("wait_all") ? c.u32(0) : c.source(0);
  if (c.options().observed) return note(c, ir::NoteKind::AsyncWait, {spared});
  c.routine(ir::RoutineId::WaitGroup, kNoResults, {spared}, uint32_t(ir::GroupKind::Copy));
}

// Without .noinc, the arrival only takes back what the instruction adds to the pending count.
void lower_copy_arrive(Context& c) {
  if (c.options().observed) {
    update(c, MbarrierKind::ArriveAfterCopies, cluster_address(c, 0), c.u32(c.has("noinc")));
  } else {
    update(c, MbarrierKind::AwaitCopies, cluster_address(c, 0), c.u32(!c.has("noinc")));
  }
}

void lower_mbarrier_update(Context& c) {
  check_semantics(c);
  const auto kind = c.choose<MbarrierKind>({{"init", MbarrierKind::Init},
                                            {"expect_tx", MbarrierKind::ExpectBytes},
                                            {"complete_tx", MbarrierKind::CompleteBytes}},
                                           MbarrierKind::Invalidate);
  const Value barrier = cluster_address(c, 0);
  update(c, kind, barrier, c.operand_count() > 1 ? c.source(1) : c.u32(0));
}

void lower_mbarrier_arrive(Context& c) {
  check_semantics(c);
  if (c.has("shared::cluster") && c.operand(0).kind != ptx::Operand::Kind::Sink) {
    c.invalid(0, "an arrival in .shared::cluster returns no state, so this must be _");
  }
  const Value barrier = cluster_address(c, 1);
  if (c.has("expect_tx")) update(c, MbarrierKind::ExpectBytes, barrier, c.source(2));
  const Value count = c.operand_count() > 2 && !c.has("expect_tx") ? c.source(2) : c.u32(1);
  c.set(0, update(c, c.has("arrive_drop") ? MbarrierKind::ArriveDrop : MbarrierKind::Arrive, barrier, count));
}

// try_wait may give up at any time, so its time limit is only a hint.
void lower_mbarrier_test(Context& c) {
  check_semantics(c);
  const Value barrier = cluster_address(c, 1);
  if (c.has("parity") && c.is_immediate(2) && c.immediate(2) > 1) {
    c.invalid(2, "a parity is 0 or 1");
  }
  const Value phase = c.source(2);
  const Value parity = c.has("parity") ? phase : c.resize(c.shr_u(phase, MbarrierState::kParityBit), Type::B32);
  c.set(0, c.routine(ir::RoutineId::MbarrierTest, Type::B1, {barrier, parity}, variant(c, MbarrierKind::Test)));
}

void lower_mbarrier_pending(Context& c) {
  c.set(0, c.bit_and(c.resize(c.source(1), Type::B32), (1U << MbarrierState::kCountBits) - 1));
}

}  // namespace softwarp::lower
