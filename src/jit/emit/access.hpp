#pragma once

#include <functional>

#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

// One part of a LoadLanes or StoreLanes: where its lanes reach.
class AccessPart {
 public:
  AccessPart(Emitter& e, const ir::Inst& inst, unsigned part);

  Emitter& e;
  const ir::Layout& layout;
  const unsigned bytes;  // of an element
  const unsigned count;  // of elements for each lane
  llvm::Type* const element;
  llvm::Value* const active;

  unsigned group(unsigned lane) const { return layout.group[first_lane_ + lane]; }
  int64_t offset(unsigned lane) const { return layout.offset[first_lane_ + lane]; }
  llvm::Value* pointer(unsigned group, int64_t offset) const { return e.at(bases_[group], offset); }
  void move_base(unsigned group, llvm::Value* to) { bases_[group] = to; }
  llvm::Value* index() const { return index_; }
  unsigned number() const { return first_lane_ / e.lanes; }
  llvm::Value* first_lane() const { return e.first_lane_of(number()); }
  unsigned register_bytes() const { return 4 * e.lanes; }

  // Whether each lane's address is `step` bytes past the one before, as far as is known now.
  bool has_stride(int64_t step) const;
  // Whether it takes words from a row of local memory that is valid, so that the other lanes' may be touched too.
  bool is_in_own_row() const { return is_in_own_row_; }
  // Whether another part of the access reaches the same bytes, lane for lane.
  bool repeats(unsigned part) const;
  // has_stride for the active lanes of an indexed access, as a test to run; and lane 0's address.
  llvm::Value* test_stride(int64_t step) const;
  llvm::Value* first_pointer() const;
  // Whether a test for neighbouring addresses is worth its code, and sound.
  bool may_test_stride() const;

  // Whether the layout holds, as it does unless a 32-bit index wraps around within the warp.
  llvm::Value* none_wraps() const;

  // Each lane's own, for its element number `which`.
  llvm::Value* pointers(unsigned which = 0) const;
  // The same as scalars, with `idle` for lanes that are not active. Ask for each just before its use, to spare
  // registers.
  using PointerOf = std::function<llvm::Value*(unsigned lane)>;
  PointerOf scalar_pointers(llvm::Value* idle) const;
  // The same for an access without an index, whether lanes are active or not.
  PointerOf laid_out_pointers() const;

  // Whether each lane's elements are four words, so that transpose_quads serves.
  bool has_quads() const { return bytes == 4 && count == 4; }
  bool can_mask() const { return bytes >= 4 || e.plan.machine.has_mask_registers; }

  // Asks for the bytes that the next warps are likely to want.
  void prefetch() const;
  // The same for what a later round of a loop over tiles will load, if it goes on by the step that it has just made.
  void prefetch_later_tile(ir::Value base) const;
  // The same for what follows a lane's pointer, if a loop moves all the lanes on together.
  void prefetch_after(llvm::Value* pointer) const;
  // These give an access that other threads may watch its memory order.
  void fence_before() const;
  void fence_after() const;

 private:
  unsigned first_lane_;
  Values bases_;
  Values wrapped_lanes_;
  llvm::Value* index_ = nullptr;
  bool is_in_own_row_ = false;
  bool walks_ = false;
};

// A loop over some lanes, with each one's true address even if an index wraps. It takes scratch(0).
using VisitLane = llvm::function_ref<void(llvm::Value* lane, llvm::Value* pointer)>;
void visit_single_lanes(Emitter& e, const ir::Inst& inst, llvm::Value* lanes, VisitLane visit);

}  // namespace softwarp::jit
