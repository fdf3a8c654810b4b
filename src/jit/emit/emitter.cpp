// Where the kernel's values are: in registers, in cells of the stack, or in slots of the warp's frame.
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

using llvm::Value;

Emitter::Emitter(const Plan& plan, const InstructionSet& instruction_set, llvm::Module& module)
    : CodeBuilder(module, plan.machine.lanes),
      plan(plan),
      function(plan.function),
      instruction_set(instruction_set),
      parts(plan.machine.parts()),
      states_(function.value_count()),
      cells_(function.value_count()),
      tables_(function.tables.size() * 4) {}

void Emitter::start_block(ir::BlockId id, Value* running) {
  current_ = id;
  mask_ = running;
  has_site_ = false;
  mask_parts_.clear();
  for (unsigned p = 0; p < parts; ++p) mask_parts_.push_back(to_lanes(running, p));
  slot_readers_.clear();
  uses_.clear();
  ir::for_each_use(function.blocks[id], [&](ir::Value value) {
    const auto [home_block, maker] = plan.definitions[value];
    if (!plan.slots[value].is_coalesced || (home_block == id && maker) || states_[value].block == id) return;
    state(value);
    slot_readers_.emplace(plan.slots[value].offset, value);
  });
}

Emitter::State& Emitter::state(ir::Value value) {
  State& known = states_[value];
  if (known.block != current_) known = {current_};
  return known;
}

llvm::Type* Emitter::type_of(ir::Value value) {
  llvm::Type* element = integer(function.type(value));
  return plan.is_uniform[value] ? element : vector(element);
}

Value* Emitter::fetch(ir::Value value, unsigned part) {
  if (function.is_constant(value)) return llvm::ConstantInt::get(type_of(value), function.bits(value));
  Value*& known = state(value).parts[part];
  if (known) return known;
  const bool is_made_anew = plan.is_free(value) && !state(value).array;
  return known = is_made_anew ? make_free(*plan.definitions[value].inst, part) : read_home(value, part);
}

Value* Emitter::part(ir::Value value, unsigned part) {
  if (!plan.is_uniform[value]) return fetch(value, part);
  Value*& known = state(value).splat;
  return known = known ? known : splat(scalar(value));
}

void Emitter::have_operands(const ir::Inst& inst) {
  for (const ir::Value arg : inst.args) {
    for (unsigned p = 0; p < parts; ++p) part(arg, p);
  }
}

void Emitter::define(ir::Value value, unsigned part, Value* computed) {
  state(value).parts[part] = computed;
  if (!is_in_memory(value) && !plan.leaves_block[value]) return;
  const Slot slot = plan.slots[value];
  // Instructions may have been put off that still want what the slot held.
  for (auto [each, end] = slot_readers_.equal_range(slot.offset); each != end; ++each) fetch(each->second, part);
  const bool has_others =
      plan.may_hold_suspended(slot, current_) || (slot.is_coalesced && !plan.flow.waiting[current_].empty());
  write_home(value, part, computed, slot && has_others && !plan.is_uniform[value] ? mask_parts_[part] : nullptr);
}

void Emitter::define_in(ir::Value value, Value* array) {
  State& known = state(value);
  known.array = array;
  if (!plan.leaves_block[value]) return;
  for (unsigned p = 0; p < parts; ++p) fetch(value, p);
  known.array = nullptr;
  for (unsigned p = 0; p < parts; ++p) define(value, p, known.parts[p]);
}

Value* Emitter::home(ir::Value value, unsigned part) {
  const int64_t step = plan.is_uniform[value] ? 0 : lanes * width(function.type(value)) / 8;
  if (Value* array = state(value).array) return at(in_this_round(array, step), part * step);
  const Slot slot = plan.slots[value];
  if (plan.is_on_stack(slot)) return at(in_this_round(stack, step), slot.offset - plan.frame_bytes + part * step);
  if (slot) return at(in_this_round(frame, step), slot.offset + part * step);
  llvm::AllocaInst*& cell = cells_[value][part];
  return cell = cell ? cell : new_cell(home_type(value));
}

// Memory holds a predicate as bits. A cell holds it as the processor does: in a mask, or else in the signs of words.
llvm::Type* Emitter::home_type(ir::Value value) {
  llvm::Type* type = type_of(value);
  if (type != vector(getInt1Ty())) return type;
  if (is_in_memory(value)) return getIntNTy(lanes);
  return plan.machine.has_mask_registers ? type : vector(getInt32Ty());
}

Value* Emitter::read_home(ir::Value value, unsigned part) {
  if (home_type(value) == type_of(value)) return read(type_of(value), home(value, part));
  return is_in_memory(value) ? read_predicate(home(value, part))
                             : CreateIsNeg(read(home_type(value), home(value, part)));
}

void Emitter::write_home(ir::Value value, unsigned part, Value* computed, Value* only) {
  computed = as_integer(computed);
  if (only) computed = CreateSelect(only, computed, read_home(value, part));
  if (computed->getType() != home_type(value))
    computed = is_in_memory(value) ? to_bits(computed) : CreateSExt(computed, home_type(value));
  // The scheduler compares whole words.
  if (plan.is_uniform[value] && plan.slots[value]) computed = CreateZExt(computed, getInt64Ty());
  CreateAlignedStore(computed, home(value, part), llvm::Align(1));
}

void Emitter::forget(ir::Value value) {
  if (plan.slots[value] || plan.is_free(value)) return;
  for (unsigned p = 0; p < (plan.is_uniform[value] ? 1 : parts); ++p)
    CreateStore(llvm::UndefValue::get(home_type(value)), home(value, p));
}

}  // namespace softwarp::jit
