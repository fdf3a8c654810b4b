#include "jit/emit/code_builder.hpp"

#include <llvm/IR/MDBuilder.h>

namespace softwarp::jit {

using llvm::Value;

void CodeBuilder::start_kernel(llvm::Function* function) {
  kernel = function;
  SetInsertPoint(new_block());
  constexpr unsigned kScratchValues = ir::kMaxOperands + ir::kMaxResults;
  llvm::AllocaInst* room = new_cell(llvm::ArrayType::get(getInt8Ty(), kScratchValues * sizeof(exec::Lanes)));
  room->setAlignment(llvm::Align(64));
  scratch_ = room;
  auto* type = llvm::ArrayType::get(getInt8Ty(), 64);
  zeros_ = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                    llvm::Constant::getNullValue(type));
}

llvm::Constant* CodeBuilder::constants(llvm::Type* element, llvm::function_ref<uint64_t(unsigned)> of_lane) {
  llvm::SmallVector<llvm::Constant*, 16> elements;
  const uint64_t kept = UINT64_MAX >> (64 - element->getIntegerBitWidth());
  for (unsigned lane = 0; lane < lanes; ++lane)
    elements.push_back(llvm::ConstantInt::get(element, of_lane(lane) & kept));
  return llvm::ConstantVector::get(elements);
}

Value* CodeBuilder::as_integer(Value* value) {
  llvm::Type* type = value->getType();
  return CreateBitCast(value, type->getWithNewType(getIntNTy(type->getScalarSizeInBits())));
}

Value* CodeBuilder::as_real(Value* value) {
  const unsigned bits = value->getType()->getScalarSizeInBits();
  return CreateBitCast(value, value->getType()->getWithNewType(bits == 64   ? getDoubleTy()
                                                               : bits == 32 ? getFloatTy()
                                                                            : getHalfTy()));
}

bool CodeBuilder::is_true(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  return constant && constant->isAllOnesValue();
}

Value* CodeBuilder::read(llvm::Type* type, Value* pointer, int64_t offset) {
  return CreateAlignedLoad(type, offset ? at(pointer, offset) : pointer, llvm::Align(1));
}

llvm::AllocaInst* CodeBuilder::new_cell(llvm::Type* type) {
  llvm::BasicBlock& entry = kernel->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Value* CodeBuilder::stash(unsigned number) {
  llvm::AllocaInst*& room = stashes_[number];
  if (room) return room;
  room = new_cell(llvm::ArrayType::get(getInt64Ty(), ir::kWarpSize));
  room->setAlignment(llvm::Align(64));
  return room;
}

Value* CodeBuilder::constant_array(llvm::ArrayRef<uint64_t> entries) {
  llvm::Constant* array = llvm::ConstantDataArray::get(getContext(), entries);
  llvm::GlobalVariable*& global = arrays_[array];
  if (!global)
    global = new llvm::GlobalVariable(module, array->getType(), true, llvm::GlobalValue::PrivateLinkage, array);
  return global;
}

Values CodeBuilder::either(Value* condition, Odds odds, llvm::function_ref<Values()> yes,
                           llvm::function_ref<Values()> no) {
  if (const auto* settled = llvm::dyn_cast<llvm::ConstantInt>(condition)) return settled->isOne() ? yes() : no();
  llvm::BasicBlock* arms[] = {new_block(), new_block()};
  llvm::BasicBlock* after = new_block();
  const uint32_t weight = odds == Odds::Sure ? 100'000 : 100;
  CreateCondBr(condition, arms[0], arms[1],
               odds == Odds::Even ? nullptr : llvm::MDBuilder(getContext()).createBranchWeights(weight, 1));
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

void CodeBuilder::branch(Value* condition, Odds odds, llvm::function_ref<void()> yes, llvm::function_ref<void()> no) {
  const auto with_no_values = [](llvm::function_ref<void()> arm) {
    return [arm] {
      arm();
      return Values();
    };
  };
  either(condition, odds, with_no_values(yes), with_no_values(no));
}

void CodeBuilder::for_each_lane(Value* bits, llvm::function_ref<void(Value*)> visit) {
  bits = CreateZExt(bits, getInt64Ty());
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* loop = new_block();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(CreateIsNotNull(bits), loop, after);
  SetInsertPoint(loop);
  llvm::PHINode* left = CreatePHI(getInt64Ty(), 2);
  visit(CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, getTrue()));
  Value* rest = CreateAnd(left, CreateSub(left, getInt64(1)));
  left->addIncoming(bits, before);
  left->addIncoming(rest, GetInsertBlock());
  CreateCondBr(CreateIsNotNull(rest), loop, after);
  SetInsertPoint(after);
}

}  // namespace softwarp::jit
