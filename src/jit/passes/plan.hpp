#pragma once

#include <vector>

#include "exec/code.hpp"
#include "jit/passes/analysis.hpp"
#include "jit/passes/machine.hpp"

namespace softwarp::jit {

// A value's place in the warp's frame or, past the frame's end, on compiled code's stack.
struct Slot {
  static constexpr uint32_t kNone = UINT32_MAX;
  uint32_t offset = kNone;
  bool is_coalesced = false;  // with other values, which waiting lanes may hold there

  explicit operator bool() const { return offset != kNone; }
};

// A kernel after the last pass, and all that code generation needs to know of it.
struct Plan {
  Specialization specialization;
  Machine machine;
  ir::Function function;
  Flow flow;
  std::vector<ir::Definition> definitions;
  std::vector<bool> is_uniform;
  std::vector<Slot> slots;
  std::vector<bool> leaves_block;         // in which it is made, but for as an argument of an edge
  std::vector<bool> prefetches;           // for each block
  std::vector<ir::BlockId> loop_headers;  // of the innermost loop around each block
  std::vector<bool> loop_suspends;        // by its header
  std::vector<exec::WaitPoint> points{exec::WaitPoint{}};
  std::vector<ir::BlockId> resumptions{ir::BlockId(0)};  // for each point
  uint32_t frame_bytes = 0;
  uint32_t stack_bytes = 0;
  // How many of a block's warps go through a row of blocks before the next ones do; 0 if blocks must start one by one.
  uint32_t row_warps = 0;
  size_t instructions = 0;
  size_t twin_instructions = 0;  // that speculate_bounds added, which don't make a kernel large
  bool walks_rows = false;       // through memory, from one block to the next
  bool flushes = false;
  bool is_large = false;  // so that short code counts for more than the last of its speed
  // Whether only the time to compile counts. Then blocks loop over the parts, and pass vectors on in slots.
  bool is_quick = false;

  bool is_on_stack(Slot slot) const { return slot && slot.offset >= frame_bytes; }
  // Whether, while a block runs, other lanes of the warp may have left values there.
  bool may_hold_suspended(Slot slot, ir::BlockId block) const {
    return slot && !is_on_stack(slot) && block >= flow.first_split;
  }
  // Such a value is made again wherever it is used, and never kept.
  bool is_free(ir::Value value) const {
    const ir::Inst* maker = definitions[value].inst;
    return function.is_constant(value) || (maker && ir::info(maker->op).effect == ir::Effect::Pure);
  }
  // Whether a value that a block uses is made within the innermost loop around it.
  bool changes_in_loop(ir::Value value, ir::BlockId user) const {
    return !is_free(value) && loop_headers[user] != ir::kNoBlock && definitions[value].block >= loop_headers[user];
  }
  // Whether machine code computes each part of the results on its own. If not, it calls a function for the whole warp.
  bool is_inlined(const ir::Inst& inst) const;
  // Whether one machine instruction does this arithmetic in any rounding mode.
  bool embeds_rounding(const ir::Inst& inst) const;
};

// Whether it calls a routine that does so.
bool writes_or_polls(const ir::Inst& inst);

Plan plan_kernel(ir::Function kernel, const Specialization& specialization, Machine machine, Tier tier = Tier::Full);

// Gives slots to the values that outlive a suspension, and fills in the points.
void assign_slots(Plan& plan);

// One part of an instruction, or all of one that is not computed in parts.
struct Turn {
  static constexpr unsigned kEachPart = UINT32_MAX;  // neighbouring turns of this kind form a loop over the parts

  const ir::Inst* inst;
  unsigned part;
};
// The order in which to write a block's instructions, but for its terminator.
std::vector<Turn> schedule(const Plan& plan, ir::BlockId block);
// The same for a quick plan: as written, in as few loops over the parts as it can.
std::vector<Turn> schedule_compactly(const Plan& plan, ir::BlockId block);

}  // namespace softwarp::jit
