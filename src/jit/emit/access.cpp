#include "jit/emit/access.hpp"

namespace softwarp::jit {

using llvm::Value;

AccessPart::AccessPart(Emitter& e, const ir::Inst& inst, unsigned part)
    : e(e),
      layout(e.function.layouts[inst.attribute.bits()]),
      bytes(layout.access.bytes),
      count(inst.result_count ? inst.result_count : inst.args.size() - 1 - layout.address_operands()),
      element(e.getIntNTy(8 * bytes)),
      active(e.active(inst.args[0], part)),
      first_lane_(part * e.lanes) {
  if (!layout.access.internal && layout.access.space != ir::Space::Local) e.note_site(inst.site, false);
  for (unsigned i = 0; i < layout.bases; ++i) {
    Value* base = e.CreateIntToPtr(e.as_integer(e.scalar(inst.args[1 + i])), e.getPtrTy());
    bases_.push_back(e.in_this_round(base, layout.offset[e.lanes] - layout.offset[0]));
  }
  for (size_t i = 0; i < layout.narrow_indexes.size(); ++i)
    wrapped_lanes_.push_back(e.as_integer(e.scalar(inst.args[1 + layout.bases + i])));
  if (layout.index_scale) index_ = e.as_integer(e.part(inst.args[2], part));
  walks_ = index_ && layout.access.space == ir::Space::Global && e.plan.changes_in_loop(inst.args[1], e.current()) &&
           !e.plan.changes_in_loop(inst.args[2], e.current());
  // Some lane runs, and so its address has been checked.
  is_in_own_row_ = layout.access.space == ir::Space::Local && e.function.equals(inst.args[0], 1) && !index_ &&
                   bytes == 4 && layout.bases == 1;
  for (unsigned lane = 1; lane < kWarpSize; ++lane)
    is_in_own_row_ &= layout.offset[lane] == layout.offset[0] + 4 * lane;
}

bool AccessPart::repeats(unsigned part) const {
  for (unsigned lane = 0; lane < e.lanes; ++lane) {
    const unsigned other = part * e.lanes + lane;
    if (group(lane) != layout.group[other] || offset(lane) != layout.offset[other]) return false;
    for (const ir::Layout::Index& index : layout.narrow_indexes) {
      if (index.distance[first_lane_ + lane] != index.distance[other]) return false;
    }
  }
  return !index_;
}

bool AccessPart::has_stride(int64_t step) const {
  for (unsigned lane = 1; lane < e.lanes; ++lane) {
    if (group(lane) != group(0) || offset(lane) != offset(0) + lane * step) return false;
  }
  return !index_;
}

bool AccessPart::may_test_stride() const {
  return index_ && !e.plan.is_large && layout.access.space != ir::Space::Local;
}

Value* AccessPart::test_stride(int64_t step) const {
  if (step % layout.index_scale) return e.getFalse();
  Value* steps =
      e.constants(index_->getType()->getScalarType(), [&](unsigned lane) { return lane * step / layout.index_scale; });
  Value* first = e.CreateExtractElement(index_, uint64_t{0});
  Value* follow = e.CreateNot(e.any(e.CreateAnd(e.CreateICmpNE(index_, e.CreateAdd(e.splat(first), steps)), active)));
  if (!step || !first->getType()->isIntegerTy(32)) return follow;
  // Indexes that wrap around follow each other, but their addresses don't.
  return e.CreateAnd(follow, e.CreateICmpSLE(first, e.getInt32(INT32_MAX - e.lanes * step)));
}

Value* AccessPart::first_pointer() const {
  Value* start = pointer(group(0), offset(0));
  return index_ ? e.CreateGEP(llvm::ArrayType::get(e.getInt8Ty(), layout.index_scale), start,
                              e.CreateExtractElement(index_, uint64_t{0}))
                : start;
}

Value* AccessPart::none_wraps() const {
  Value* any = e.getInt32(0);
  for (Value* lanes : wrapped_lanes_) any = e.CreateOr(lanes, any);
  return e.CreateIsNull(any);
}

Value* AccessPart::pointers(unsigned which) const {
  const int64_t skip = int64_t{which} * bytes;
  if (index_)
    return e.CreateGEP(llvm::ArrayType::get(e.getInt8Ty(), layout.index_scale), pointer(0, offset(0) + skip), index_);
  Value* starts = pointer(group(0), skip);
  bool is_near = true;
  uint32_t seen = 1U << group(0);
  for (unsigned lane = 0; lane < e.lanes; ++lane) {
    is_near &= offset(lane) == int32_t(offset(lane));
    if (seen >> group(lane) & 1) continue;
    seen |= 1U << group(lane);
    Value* members = e.constants(e.getInt1Ty(), [&](unsigned other) { return group(other) == group(lane); });
    starts = e.CreateSelect(members, e.splat(pointer(group(lane), skip)),
                            starts->getType()->isVectorTy() ? starts : e.splat(starts));
  }
  return e.CreateGEP(e.getInt8Ty(), starts,
                     e.constants(e.getIntNTy(is_near ? 32 : 64), [&](unsigned lane) { return offset(lane); }));
}

// Through memory, which is quicker than taking a vector apart.
AccessPart::PointerOf AccessPart::scalar_pointers(Value* idle) const {
  e.CreateStore(e.CreateSelect(active, pointers(), e.splat(idle)), e.scratch(0))->setAlignment(llvm::Align(64));
  return [this](unsigned lane) { return e.CreateLoad(e.getPtrTy(), e.at(e.scratch(0), int64_t{8} * lane), true); };
}

AccessPart::PointerOf AccessPart::laid_out_pointers() const {
  return [this](unsigned lane) { return pointer(group(lane), offset(lane)); };
}

void AccessPart::fence_before() const {
  if (layout.access.order != ir::Order::Weak)
    emit_fence(e, ir::releases(layout.access.order) ? ir::Order::Release : ir::Order::Relaxed, layout.access.scope);
}

void AccessPart::fence_after() const {
  if (layout.access.order != ir::Order::Weak)
    emit_fence(e, ir::acquires(layout.access.order) ? ir::Order::Acquire : ir::Order::Relaxed, layout.access.scope);
}

// One thread runs a whole cluster, so within it, and for a relaxed access, only LLVM must be kept from reordering.
void emit_fence(Emitter& e, ir::Order order, ir::Scope scope) {
  using Ordering = llvm::AtomicOrdering;
  const bool is_wide = scope == ir::Scope::Device || scope == ir::Scope::System;
  if (!is_wide || (!ir::acquires(order) && !ir::releases(order))) {
    e.CreateFence(Ordering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
  } else if (order == ir::Order::SeqCst) {
    e.CreateFence(Ordering::SequentiallyConsistent);
  } else if (order == ir::Order::AcqRel) {
    e.CreateFence(Ordering::AcquireRelease);
  } else {
    e.CreateFence(order == ir::Order::Acquire ? Ordering::Acquire : Ordering::Release);
  }
}

}  // namespace softwarp::jit
