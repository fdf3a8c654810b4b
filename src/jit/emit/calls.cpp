// Calls out of compiled code, faults among them.
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

using llvm::Value;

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
  for (Value* arg : args) {
    widened.push_back(arg->getType()->isPointerTy() ? arg : CreateZExt(arg, getInt64Ty()));
    types.push_back(widened.back()->getType());
  }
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
  if (has_site_ && !is_exact) return;
  has_site_ = true;
  CreateStore(getInt32(site), at(block, offsetof(exec::Block, site)), true);
}

}  // namespace softwarp::jit
