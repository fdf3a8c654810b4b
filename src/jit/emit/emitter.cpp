#include "jit/emit/emitter.hpp"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include "exec/specials.hpp"

namespace softwarp::jit {

using ir::Op;
using llvm::Value;

namespace {

constexpr unsigned kScratchValues = ir::kMaxOperands + ir::kMaxResults;

}  // namespace

Emitter::Emitter(const Plan& plan, llvm::Module& module)
    : IRBuilder(module.getContext()),
      plan(plan),
      function(plan.function),
      module(module),
      lanes(plan.machine.lanes),
      parts(plan.machine.parts()),
      states_(function.value_count()),
      cells_(function.value_count()),
      tables_(function.tables.size() * 4) {}

void Emitter::start_kernel() {
  llvm::AllocaInst* room = new_cell(llvm::ArrayType::get(getInt8Ty(), kScratchValues * sizeof(exec::Lanes)));
  room->setAlignment(llvm::Align(64));
  scratch_ = room;
  auto* type = llvm::ArrayType::get(getInt8Ty(), 64);
  zeros_ = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                    llvm::Constant::getNullValue(type));
}

llvm::Constant* Emitter::constants(llvm::Type* element, llvm::function_ref<uint64_t(unsigned)> of_lane) {
  llvm::SmallVector<llvm::Constant*, 16> elements;
  const uint64_t kept = UINT64_MAX >> (64 - element->getIntegerBitWidth());
  for (unsigned lane = 0; lane < lanes; ++lane)
    elements.push_back(llvm::ConstantInt::get(element, of_lane(lane) & kept));
  return llvm::ConstantVector::get(elements);
}

Value* Emitter::as_integer(Value* value) {
  llvm::Type* type = value->getType();
  return CreateBitCast(value, type->getWithNewType(getIntNTy(type->getScalarSizeInBits())));
}

Value* Emitter::as_real(Value* value) {
  const unsigned bits = value->getType()->getScalarSizeInBits();
  return CreateBitCast(value, value->getType()->getWithNewType(bits == 64   ? getDoubleTy()
                                                               : bits == 32 ? getFloatTy()
                                                                            : getHalfTy()));
}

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
    if (!plan.slots[value].is_shared || (home_block == id && maker) || states_[value].block == id) return;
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
  const bool has_others = current_ >= plan.flow.first_split || (slot.is_shared && !plan.flow.waiting[current_].empty());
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
  if (const Slot slot = plan.slots[value]) return at(in_this_round(frame, step), slot.offset + part * step);
  llvm::AllocaInst*& cell = cells_[value][part];
  return cell = cell ? cell : new_cell(home_type(value));
}

// Memory holds a predicate as bits. A cell holds it as the processor does: in a mask, or else in the signs of words.
llvm::Type* Emitter::home_type(ir::Value value) {
  llvm::Type* type = type_of(value);
  if (type != vector(getInt1Ty())) return type;
  if (is_in_memory(value)) return getIntNTy(lanes);
  return plan.machine.has_avx512 ? type : vector(getInt32Ty());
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

// Predicates are kept as bits.
Value* Emitter::table_entry(unsigned index, ir::Type type, Value* lane, bool as_vector) {
  const ir::Table& table = function.tables[index];
  const bool is_bits = type == ir::Type::B1;
  llvm::Type* element = is_bits ? getInt32Ty() : integer(type);
  llvm::GlobalVariable*& global = tables_[4 * size_t{index} + static_cast<size_t>(type)];
  if (!global) {
    std::vector<uint64_t> numbers = is_bits ? std::vector<uint64_t>(table.entries.size() / kWarpSize) : table.entries;
    for (size_t i = 0; is_bits && i < table.entries.size(); ++i)
      numbers[i / kWarpSize] |= table.entries[i] << i % kWarpSize;
    std::vector<llvm::Constant*> entries;
    for (const uint64_t number : numbers) entries.push_back(llvm::ConstantInt::get(element, number));
    auto* array = llvm::ArrayType::get(element, entries.size());
    global = new llvm::GlobalVariable(module, array, true, llvm::GlobalValue::PrivateLinkage,
                                      llvm::ConstantArray::get(array, entries));
    global->setAlignment(llvm::Align(64));
  }
  Value* row = table.entries.size() > kWarpSize ? warp_index : getInt32(0);
  const auto entry = [&](Value* number) { return CreateGEP(element, global, CreateZExt(number, getInt64Ty())); };
  if (!is_bits)
    return read(as_vector ? vector(element) : element, entry(CreateAdd(CreateMul(row, getInt32(kWarpSize)), lane)));
  if (as_vector) return read_predicate(CreateGEP(getInt8Ty(), entry(row), CreateLShr(lane, 3)));
  return CreateTrunc(CreateLShr(read(element, entry(row)), lane), getInt1Ty());
}

Value* Emitter::make_free(const ir::Inst& inst, unsigned part) {
  const ir::Type type = function.type(inst.result());
  const auto launch_pointer = [&](size_t offset) { return read(getPtrTy(), launch, int64_t(offset)); };
  if (inst.op == Op::Symbol)
    return read(getInt64Ty(), launch_pointer(offsetof(exec::Launch, symbols)), int64_t(8 * inst.attribute.bits()));
  if (inst.op == Op::Param) {
    const auto field = inst.attribute.as<ir::ParamField>();
    return CreateZExt(
        read(getIntNTy(8 * field.bytes), launch_pointer(offsetof(exec::Launch, parameters)), field.offset),
        integer(type));
  }
  if (inst.op == Op::Special) {
    const auto field = *exec::field_of(inst.attribute.as<ir::Special>());
    Value* const owners[] = {launch, block, warp};
    return read(integer(type), owners[size_t(field.owner)], int64_t(field.offset));
  }

  const ir::Table& table = function.tables[inst.attribute.bits()];
  const unsigned warps = table.entries.size() / kWarpSize;
  const uint64_t step = table.at(1, 0) - table.at(0, 0);
  bool is_affine = plan.is_uniform[inst.result()] ? type != ir::Type::B1 : !step;
  for (unsigned i = 0; i < warps * kWarpSize; ++i) {
    is_affine &= !((table.at(0, i % kWarpSize) + i / kWarpSize * step - table.entries[i]) & all_ones(type));
  }
  if (!is_affine)
    return table_entry(inst.attribute.bits(), type, getInt32(part * lanes), !plan.is_uniform[inst.result()]);
  if (!plan.is_uniform[inst.result()])
    return constants(integer(type), [&](unsigned lane) { return table.at(0, part * lanes + lane); });
  const auto number = [&](uint64_t bits) { return llvm::ConstantInt::get(integer(type), bits & all_ones(type)); };
  return CreateAdd(CreateMul(CreateZExtOrTrunc(warp_index, integer(type)), number(step)), number(table.at(0, 0)));
}

Value* Emitter::to_lanes(Value* bits, unsigned part) {
  if (is_true(bits)) return splat(getTrue());
  Value* own = CreateTrunc(CreateLShr(bits, uint64_t{part} * lanes), getIntNTy(lanes));
  if (plan.machine.has_avx512) return CreateBitCast(own, vector(getInt1Ty()));
  Value* to_signs = constants(getInt32Ty(), [&](unsigned lane) { return 31 - part * lanes - lane; });
  Value* chosen = CreateIsNeg(CreateShl(splat(CreateZExt(bits, getInt32Ty())), to_signs));
  bits_behind_[chosen] = own;
  return chosen;
}

Value* Emitter::read_predicate(Value* from) {
  return plan.machine.has_avx512 ? read(vector(getInt1Ty()), from) : to_lanes(read(getIntNTy(lanes), from), 0);
}

// Left to itself, LLVM packs an AVX2 mask down to bytes first.
Value* Emitter::to_bits(Value* chosen) {
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(chosen); constant && constant->getSplatValue()) {
    return CreateSExt(constant->getSplatValue(), getIntNTy(lanes));
  }
  if (plan.machine.has_avx512) return CreateBitCast(chosen, getIntNTy(lanes));
  if (Value* bits = bits_behind_.lookup(chosen)) return bits;
  Value* words = as_real(CreateSExt(chosen, vector(getInt32Ty())));
  return CreateTrunc(CreateIntrinsic(llvm::Intrinsic::x86_avx_movmsk_ps_256, {}, {words}), getIntNTy(lanes));
}

Value* Emitter::active(ir::Value predicate, unsigned p) {
  if (function.equals(predicate, 1)) return mask_parts_[p];
  return is_true(mask_) ? part(predicate, p) : CreateAnd(mask_parts_[p], part(predicate, p));
}

Value* Emitter::active_bits(ir::Value predicate) {
  if (function.equals(predicate, 1)) return mask_;
  if (plan.is_uniform[predicate]) return CreateSelect(scalar(predicate), mask_, getInt32(0));
  Value* bits = getInt32(0);
  for (unsigned p = 0; p < parts; ++p) {
    bits = CreateOr(CreateShl(CreateZExt(to_bits(part(predicate, p)), getInt32Ty()), uint64_t{p} * lanes), bits);
  }
  return CreateAnd(bits, mask_);
}

bool Emitter::is_true(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  return constant && constant->isAllOnesValue();
}

Value* Emitter::read(llvm::Type* type, Value* pointer, int64_t offset) {
  return CreateAlignedLoad(type, offset ? at(pointer, offset) : pointer, llvm::Align(1));
}

llvm::AllocaInst* Emitter::new_cell(llvm::Type* type) {
  llvm::BasicBlock& entry = kernel->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Value* Emitter::stash(unsigned number) {
  llvm::AllocaInst*& room = stashes_[number];
  if (!room) (room = new_cell(llvm::ArrayType::get(getInt64Ty(), kWarpSize)))->setAlignment(llvm::Align(64));
  return room;
}

void Emitter::store_lanes(ir::Value value, Value* to) {
  const unsigned bytes = lanes * width(function.type(value)) / 8;
  for (unsigned p = 0; p < parts; ++p) {
    Value* each = part(value, p);
    if (function.type(value) == ir::Type::B1) each = CreateBitCast(each, getIntNTy(lanes));
    // Volatile, or LLVM stores the halves of a vector as it finds them, and the callee's load has to wait.
    CreateAlignedStore(each, at(to, int64_t{p} * bytes), llvm::Align(1), true);
  }
}

void Emitter::pass_operands(const ir::Inst& inst, size_t first) {
  for (size_t i = first; i < inst.args.size(); ++i) store_lanes(inst.args[i], scratch(i - first));
}

Values Emitter::load_lanes(ir::Type type, Value* from) {
  Values loaded;
  for (unsigned p = 0; p < parts; ++p) {
    const int64_t offset = p * lanes * width(type) / 8;
    loaded.push_back(type == ir::Type::B1 ? read_predicate(at(from, offset))
                                          : read(vector(integer(type)), from, offset));
  }
  return loaded;
}

Values Emitter::either(Value* condition, Odds odds, llvm::function_ref<Values()> yes, llvm::function_ref<Values()> no) {
  if (const auto* settled = llvm::dyn_cast<llvm::ConstantInt>(condition)) return settled->isOne() ? yes() : no();
  llvm::BasicBlock* arms[] = {new_block(), new_block()};
  llvm::BasicBlock* after = new_block();
  CreateCondBr(condition, arms[0], arms[1],
               odds == Odds::Likely ? llvm::MDBuilder(getContext()).createBranchWeights(100, 1) : nullptr);
  Values results[2];
  for (const size_t side : {0, 1}) {
    SetInsertPoint(arms[side]);
    results[side] = side ? no() : yes();
    arms[side] = GetInsertBlock();
    CreateBr(after);
  }
  SetInsertPoint(after);
  Values merged;
  for (size_t i = 0; i < results[0].size(); ++i) {
    llvm::PHINode* phi = CreatePHI(results[0][i]->getType(), 2);
    for (const size_t side : {0, 1}) phi->addIncoming(results[side][i], arms[side]);
    merged.push_back(phi);
  }
  return merged;
}

llvm::CallInst* Emitter::call(Import import, llvm::ArrayRef<Value*> args) {
  return call(read(getPtrTy(), imports, 8 * int64_t(import)), args);
}

Value* Emitter::address_of(Callee callee) {
  auto found = std::ranges::find(callees, callee);
  if (found == callees.end()) found = callees.insert(found, callee);
  return read(getPtrTy(), imports, 8 * (int64_t(Import::Count) + (found - callees.begin())));
}

llvm::CallInst* Emitter::call(Value* address, llvm::ArrayRef<Value*> args) {
  Values widened;
  llvm::SmallVector<llvm::Type*> types;
  for (Value* arg : args)
    types.push_back(
        widened.emplace_back(arg->getType()->isPointerTy() ? arg : CreateZExt(arg, getInt64Ty()))->getType());
  return CreateCall(llvm::FunctionType::get(getVoidTy(), types, false), address, widened);
}

// One call serves all checks, of which a large kernel has thousands.
void Emitter::fault_if(Value* condition, Failure failure, uint32_t site) {
  llvm::BasicBlock* checking = GetInsertBlock();
  if (!fault_) {
    SetInsertPoint(new_block());
    fault_ = CreatePHI(getInt32Ty(), 0);
    Value* faulting = read(getPtrTy(), block, offsetof(exec::Block, running));
    call(Import::Fault, {faulting, CreateAnd(fault_, 0xff), CreateLShr(fault_, 8)})->setDoesNotReturn();
    CreateUnreachable();
  }
  llvm::BasicBlock* naming = new_block();
  llvm::BasicBlock* after = new_block();
  SetInsertPoint(checking);
  CreateCondBr(condition, naming, after);
  SetInsertPoint(naming);
  CreateBr(fault_->getParent());
  fault_->addIncoming(getInt32(site << 8 | uint32_t(failure)), naming);
  SetInsertPoint(after);
}

// A wild access is placed only by the first access of its block, which costs next to nothing.
void Emitter::note_site(uint32_t site, bool is_exact) {
  if (std::exchange(has_site_, true) && !is_exact) return;
  CreateStore(getInt32(site), at(block, offsetof(exec::Block, site)), true);
}

}  // namespace softwarp::jit
