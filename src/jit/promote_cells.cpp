#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include <algorithm>

#include "jit/llvm_passes.hpp"

namespace softwarp::jit {
namespace {

// Every later stage pays for each block that a value lives through, only for the allocator to spill it in the end.
constexpr unsigned kMaxSpan = 100;

}  // namespace

void promote_cells(llvm::Function& kernel) {
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> position;
  for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&kernel))
    position.try_emplace(block, position.size());
  std::vector<llvm::AllocaInst*> cells;
  for (llvm::Instruction& inst : kernel.getEntryBlock()) {
    auto* cell = llvm::dyn_cast<llvm::AllocaInst>(&inst);
    if (cell && llvm::isAllocaPromotable(cell)) cells.push_back(cell);
  }
  for (llvm::AllocaInst* cell : cells) {
    llvm::SmallVector<llvm::Instruction*> accesses;
    unsigned first = UINT_MAX;
    unsigned last = 0;
    for (llvm::User* user : cell->users()) {
      const auto* access = accesses.emplace_back(llvm::cast<llvm::Instruction>(user));
      if (llvm::isa<llvm::StoreInst>(access) && llvm::isa<llvm::UndefValue>(access->getOperand(0))) continue;
      first = std::min(first, position.lookup(access->getParent()));
      last = std::max(last, position.lookup(access->getParent()));
    }
    const auto is_access = [](const llvm::Instruction* each) {
      return llvm::isa<llvm::LoadInst, llvm::StoreInst>(each);
    };
    if (!std::all_of(accesses.begin(), accesses.end(), is_access)) continue;
    if (cell->getAllocatedType()->isVectorTy() && last > first && last - first > kMaxSpan) continue;
    llvm::SSAUpdater updater;
    llvm::LoadAndStorePromoter(accesses, updater).run(accesses);
    cell->eraseFromParent();
  }
}

}  // namespace softwarp::jit
