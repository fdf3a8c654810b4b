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
constexpr unsigned kMaxSpan = 100;      // from a vector's first access to its last
constexpr size_t kMaxLiveBlocks = 300;  // for any value; around a loop, that may be far more than its span

bool lives_long(llvm::ArrayRef<llvm::Instruction*> accesses) {
  llvm::SmallPtrSet<const llvm::BasicBlock*, 16> writing;
  llvm::SmallDenseMap<const llvm::BasicBlock*, const llvm::Instruction*, 16> firsts;
  for (const llvm::Instruction* access : accesses) {
    if (llvm::isa<llvm::StoreInst>(access)) writing.insert(access->getParent());
    const llvm::Instruction*& first = firsts[access->getParent()];
    if (!first || access->comesBefore(first)) first = access;
  }
  llvm::SmallVector<const llvm::BasicBlock*> unvisited;
  for (const auto& [block, first] : firsts) {
    if (llvm::isa<llvm::LoadInst>(first)) unvisited.push_back(block);
  }
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> live;
  while (!unvisited.empty() && live.size() <= kMaxLiveBlocks) {
    const llvm::BasicBlock* block = unvisited.pop_back_val();
    if (!live.insert(block).second) continue;
    for (const llvm::BasicBlock* before : llvm::predecessors(block)) {
      if (!writing.contains(before)) unvisited.push_back(before);
    }
  }
  return live.size() > kMaxLiveBlocks;
}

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
    if (lives_long(accesses)) continue;
    llvm::SSAUpdater updater;
    llvm::LoadAndStorePromoter(accesses, updater).run(accesses);
    cell->eraseFromParent();
  }
}

}  // namespace softwarp::jit
