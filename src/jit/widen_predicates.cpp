#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "jit/llvm_passes.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;

class Widener : llvm::IRBuilder<> {
 public:
  explicit Widener(llvm::LLVMContext& context) : IRBuilder(context) {}

  void visit(llvm::Instruction& inst) {
    if (llvm::isa<llvm::PHINode>(inst)) return;
    SetInsertPoint(&inst);
    if (Value* signs = inst.getType() == predicates_ ? combine(inst) : nullptr) {
      combined_[&inst] = signs;
      return;
    }
    for (llvm::Use& use : inst.operands()) {
      const auto* maker = llvm::dyn_cast<llvm::Instruction>(use.get());
      if (maker && maker->getType() == predicates_ && (combined_.contains(maker) || !is_here(maker)))
        use.set(CreateIsNeg(signs_of(use.get())));
    }
  }

 private:
  bool is_here(const llvm::Instruction* inst) const { return inst->getParent() == GetInsertBlock(); }

  // The signs of a predicate that is made of others, or null.
  Value* combine(llvm::Instruction& inst) {
    const auto operand = [&](unsigned i) { return signs_of(inst.getOperand(i)); };
    if (Value* scalar = llvm::getSplatValue(&inst))
      return CreateVectorSplat(words_->getNumElements(), CreateSExt(scalar, getInt32Ty()));
    if (inst.isBitwiseLogicOp())
      return CreateBinOp(llvm::cast<llvm::BinaryOperator>(inst).getOpcode(), operand(0), operand(1));
    if (!llvm::isa<llvm::SelectInst>(inst)) return nullptr;
    Value* condition = inst.getOperand(0)->getType() == predicates_ ? CreateIsNeg(operand(0)) : inst.getOperand(0);
    return CreateSelect(condition, operand(1), operand(2));
  }

  Value* signs_of(Value* predicate) {
    namespace match = llvm::PatternMatch;
    auto* maker = llvm::dyn_cast<llvm::Instruction>(predicate);
    if (!maker) return CreateSExt(predicate, words_);
    if (Value* signs = combined_.lookup(maker)) return signs;
    const auto* test = llvm::dyn_cast<llvm::ICmpInst>(maker);
    if (test && test->getPredicate() == llvm::CmpInst::ICMP_SLT && test->getOperand(0)->getType() == words_ &&
        match::match(test->getOperand(1), match::m_Zero())) {
      return test->getOperand(0);
    }
    Value*& signs = extended_[maker];
    if (signs) return signs;
    const InsertPointGuard guard(*this);
    SetInsertPoint(maker->getParent(), *maker->getInsertionPointAfterDef());
    // The fence makes no code, but keeps LLVM from moving the extension back behind the logic.
    auto* reals = llvm::FixedVectorType::get(getFloatTy(), words_->getNumElements());
    return signs = CreateBitCast(CreateArithmeticFence(CreateBitCast(CreateSExt(maker, words_), reals), reals), words_);
  }

  llvm::FixedVectorType* const predicates_ = llvm::FixedVectorType::get(getInt1Ty(), 8);
  llvm::FixedVectorType* const words_ = llvm::FixedVectorType::get(getInt32Ty(), 8);
  llvm::DenseMap<const Value*, Value*> combined_;
  llvm::DenseMap<const Value*, Value*> extended_;
};

}  // namespace

void widen_predicates(llvm::Function& kernel) {
  std::vector<llvm::Instruction*> insts;
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&kernel)) {
    for (llvm::Instruction& inst : *block) insts.push_back(&inst);
  }
  Widener widener(kernel.getContext());
  for (llvm::Instruction* inst : insts) widener.visit(*inst);
}

}  // namespace softwarp::jit
