// A long run of instructions is written once, as a loop over the parts. Four copies of it would not fit the processor's
// cache of decoded instructions, and would take four times as long to compile.
#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <map>

#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

using llvm::Value;

llvm::AllocaInst* Emitter::new_array(ir::Value value) {
  llvm::AllocaInst* array = new_cell(llvm::ArrayType::get(getInt8Ty(), width(function.type(value)) * kWarpSize / 8));
  array->setAlignment(llvm::Align(4ULL * lanes));
  return array;
}

// Makes part 0 of a value from outside mean the part whose round it is.
void Emitter::enter_loop(ir::Value value) {
  State& known = state(value);
  if (plan.slots[value] && !plan.slots[value].is_coalesced) known.parts = {};
  const bool is_at_home = std::ranges::none_of(known.parts, std::identity());
  if (is_at_home && is_in_memory(value)) return;
  Values each;
  for (unsigned p = 0; p < parts; ++p) each.push_back(fetch(value, p));
  if (llvm::all_equal(each)) return;
  known = {.block = current_, .array = new_array(value)};
  for (unsigned p = 0; p < parts; ++p) write_home(value, p, each[p], nullptr);
}

// Cheaper than spilling it. Nothing in the loop writes memory, and no other processor writes shared memory.
void Emitter::broadcast_again(ir::Value value) {
  const ir::Inst& maker = *plan.definitions[value].inst;
  if (maker.op != ir::Op::LoadLanes || function.layouts[maker.attribute.bits()].access.space != ir::Space::Shared)
    return;
  Value*& held = state(value).parts[0];
  auto* load = llvm::dyn_cast_or_null<llvm::LoadInst>(llvm::getSplatValue(held));
  if (load) held = splat(CreateAlignedLoad(load->getType(), load->getPointerOperand(), load->getAlign(), true));
}

void Emitter::loop_over_parts(std::span<const Turn> body, llvm::function_ref<void(const ir::Inst&)> write) {
  if (uses_.empty()) ir::for_each_use(function.blocks[current_], [&](ir::Value value) { ++uses_[value]; });
  std::map<ir::Value, unsigned> inputs;  // and how often the loop uses each
  std::map<ir::Value, unsigned> outputs;
  for (const Turn& turn : body) {
    for (const ir::Value arg : turn.inst->args) {
      if (!plan.is_uniform[arg]) ++(outputs.contains(arg) ? outputs : inputs)[arg];
    }
    for (unsigned i = 0; i < turn.inst->result_count; ++i) outputs[turn.inst->result(i)] = 0;
  }

  for (const auto& [value, uses] : outputs) {
    for (auto [each, end] = slot_readers_.equal_range(plan.slots[value].offset); each != end; ++each) {
      const ir::Value overwritten = each->second;
      if (inputs.contains(overwritten) && inputs[overwritten] == uses_[overwritten]) continue;
      for (unsigned p = 0; p < parts; ++p) fetch(overwritten, p);
    }
    if (!plan.slots[value] && (plan.leaves_block[value] || uses < uses_[value])) state(value).array = new_array(value);
  }
  std::map<ir::Value, State> outside;
  for (const auto& [value, uses] : inputs) {
    outside[value] = state(value);
    enter_loop(value);
  }

  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* start = new_block();
  CreateBr(start);
  SetInsertPoint(start);
  llvm::PHINode* round = CreatePHI(getInt64Ty(), 2);
  round_ = round;
  Value* bits =
      is_true(mask_) ? mask_ : CreateLShr(mask_, CreateMul(CreateTrunc(round, getInt32Ty()), getInt32(lanes)));
  Value* first_mask = std::exchange(mask_parts_[0], to_lanes(bits, 0));
  std::unordered_map<ir::Value, size_t> last_uses;
  for (size_t at = 0; at < body.size(); ++at) {
    for (const ir::Value arg : body[at].inst->args) {
      size_t& last = last_uses.try_emplace(arg, at).first->second;
      if (at - last > plan.machine.registers && outputs.contains(arg)) broadcast_again(arg);
      last = at;
    }
    write(*body[at].inst);
  }
  mask_parts_[0] = first_mask;
  round_ = nullptr;
  Value* next = CreateAdd(round, getInt64(1));
  round->addIncoming(getInt64(0), before);
  round->addIncoming(next, GetInsertBlock());
  llvm::BasicBlock* after = new_block();
  CreateCondBr(CreateICmpNE(next, getInt64(parts)), start, after);
  SetInsertPoint(after);

  for (const auto& [value, known] : outside) state(value) = known;
  for (const auto& [value, uses] : outputs) {
    state(value).parts = {};
    if (Value* array = state(value).array) define_in(value, array);
    if (plan.slots[value].is_coalesced) slot_readers_.emplace(plan.slots[value].offset, value);
  }
}

Value* Emitter::in_this_round(Value* pointer, int64_t step) {
  return round_ && step ? CreateGEP(getInt8Ty(), pointer, CreateMul(round_, getInt64(step))) : pointer;
}

}  // namespace softwarp::jit
