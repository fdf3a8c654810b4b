#include <llvm/IR/Instructions.h>

#include "jit/llvm_passes.hpp"

namespace softwarp::jit {

void sink_addresses(llvm::Function& kernel) {
  for (llvm::BasicBlock& block : kernel) {
    for (llvm::Instruction& inst : block) {
      auto* address = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(llvm::getLoadStorePointerOperand(&inst));
      if (!address || address->getParent() == &block || !address->hasAllConstantIndices()) continue;
      llvm::Instruction* copy = address->clone();
      copy->insertInto(&block, inst.getIterator());
      inst.replaceUsesOfWith(address, copy);
    }
  }
}

}  // namespace softwarp::jit
