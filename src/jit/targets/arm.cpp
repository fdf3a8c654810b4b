// AArch64 with NEON. A part is eight lanes in a pair of registers, which LLVM splits.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <sys/auxv.h>

#include <mutex>

#include "jit/targets/instruction_set.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr const char* kTriple = "aarch64-unknown-linux-gnu";

Value* half(CodeBuilder& b, Value* part, int which) {
  const int first = 4 * which;
  return b.CreateShuffleVector(b.CreateBitCast(part, b.vector(b.getInt32Ty())),
                               {first, first + 1, first + 2, first + 3});
}

Value* as_bytes(CodeBuilder& b, Value* half) {
  return b.CreateBitCast(half, llvm::FixedVectorType::get(b.getInt8Ty(), 16));
}

Value* by_halves(CodeBuilder& b, llvm::function_ref<Value*(int)> make) {
  llvm::Type* words = llvm::FixedVectorType::get(b.getInt32Ty(), 4);
  Value* low = b.CreateBitCast(make(0), words);
  return b.CreateShuffleVector(low, b.CreateBitCast(make(1), words), {0, 1, 2, 3, 4, 5, 6, 7});
}

// NEON has no masked accesses, and LLVM would branch for each lane. Idle lanes go to a spare place instead.
class Unmasker : llvm::IRBuilder<> {
 public:
  explicit Unmasker(llvm::Function& kernel)
      : IRBuilder(&kernel.getEntryBlock(), kernel.getEntryBlock().begin()), spare_(CreateAlloca(getInt64Ty())) {}

  void visit(llvm::IntrinsicInst& access) {
    SetInsertPoint(&access);
    const auto operand = [&](unsigned i) { return access.getArgOperand(i); };
    switch (access.getIntrinsicID()) {
      case Intrinsic::masked_gather: access.replaceAllUsesWith(gather(operand(0), operand(2), operand(3))); break;
      case Intrinsic::masked_load: access.replaceAllUsesWith(load(operand(0), operand(2), operand(3))); break;
      case Intrinsic::masked_store: store(operand(0), operand(1), operand(3)); break;
      default: return;
    }
    access.eraseFromParent();
  }

 private:
  static llvm::FixedVectorType* type_of(Value* vector) { return llvm::cast<llvm::FixedVectorType>(vector->getType()); }

  Value* pointers_from(Value* first, llvm::FixedVectorType* type) {
    return CreateGEP(type->getElementType(), first,
                     CreateStepVector(llvm::FixedVectorType::get(getInt64Ty(), type->getNumElements())));
  }
  Value* or_spare(Value* pointers, Value* mask) {
    return CreateSelect(mask, pointers, CreateVectorSplat(type_of(mask)->getNumElements(), spare_));
  }

  Value* gather(Value* pointers, Value* mask, Value* others) {
    return CreateSelect(mask, CreateMaskedGather(others->getType(), or_spare(pointers, mask), llvm::Align(1)), others);
  }

  Value* load(Value* first, Value* mask, Value* others) {
    llvm::Instruction* access = &*GetInsertPoint();
    llvm::Instruction* for_all = nullptr;
    llvm::Instruction* for_some = nullptr;
    llvm::SplitBlockAndInsertIfThenElse(CreateAndReduce(mask), access, &for_all, &for_some);
    SetInsertPoint(for_all);
    Value* whole = CreateAlignedLoad(others->getType(), first, llvm::Align(1));
    SetInsertPoint(for_some);
    Value* gathered = gather(pointers_from(first, type_of(others)), mask, others);
    SetInsertPoint(access);
    llvm::PHINode* loaded = CreatePHI(others->getType(), 2);
    loaded->addIncoming(whole, for_all->getParent());
    loaded->addIncoming(gathered, for_some->getParent());
    return loaded;
  }

  void store(Value* values, Value* first, Value* mask) {
    CreateMaskedScatter(values, or_spare(pointers_from(first, type_of(values)), mask), llvm::Align(1));
  }

  Value* spare_;
};

// LLVM converts vectors of 64-bit integers to binary32 by way of binary64, and so rounds twice. Gathering the bits that
// binary64 would lose into a sticky one makes the first step exact.
void round_once(llvm::Instruction& conversion) {
  llvm::IRBuilder<> b(&conversion);
  Value* whole = conversion.getOperand(0);
  const auto number = [&](uint64_t bits) { return llvm::ConstantInt::get(whole->getType(), bits); };
  constexpr uint64_t kExact = uint64_t{1} << 53;
  constexpr uint64_t kLost = 0x7ff;
  Value* fits = llvm::isa<llvm::SIToFPInst>(conversion)
                    ? b.CreateICmpULT(b.CreateAdd(whole, number(kExact)), number(2 * kExact))
                    : b.CreateICmpULT(whole, number(kExact));
  Value* sticky = b.CreateAnd(b.CreateOr(whole, b.CreateAdd(b.CreateAnd(whole, kLost), number(kLost))), ~kLost);
  conversion.setOperand(0, b.CreateSelect(fits, whole, sticky));
}

bool rounds_twice(const llvm::Instruction& inst) {
  return llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(inst) && inst.getType()->isVectorTy() &&
         inst.getType()->getScalarSizeInBits() == 32 && inst.getOperand(0)->getType()->getScalarSizeInBits() == 64;
}

class Arm final : public InstructionSet {
 public:
  Value* to_bits(CodeBuilder& b, Value* predicate) const override {
    Value* weights = b.constants(b.getInt32Ty(), [](unsigned lane) { return 1U << lane; });
    Value* bits = b.CreateAnd(b.CreateSExt(predicate, weights->getType()), weights);
    return b.CreateTrunc(b.CreateAddReduce(bits), b.getIntNTy(b.lanes));
  }

  // A table is 64 bytes, or half of the warp's words, and gives 0 for an index past them.
  Value* permute(CodeBuilder& b, const Values& parts, Value* sources) const override {
    const auto number = [&](uint32_t word) { return b.splat(b.getInt32(word)); };
    Value* places = b.CreateAdd(b.CreateMul(b.CreateAnd(sources, 31), number(0x04040404)), number(0x03020100));
    const auto look_up = [&](size_t first_part, Value* indexes) {
      Values operands;
      for (int i = 0; i < 4; ++i) operands.push_back(as_bytes(b, half(b, parts[first_part + i / 2], i % 2)));
      operands.push_back(as_bytes(b, indexes));
      return b.CreateIntrinsic(operands[0]->getType(), Intrinsic::aarch64_neon_tbl4, operands);
    };
    return by_halves(b, [&](int which) {
      Value* indexes = half(b, places, which);
      Value* from_low = look_up(0, indexes);
      return b.CreateOr(from_low, look_up(2, b.CreateXor(indexes, 0x40404040)));
    });
  }

  Value* dot_bytes(CodeBuilder& b, Value* sum, Value* x, bool x_is_signed, Value* y) const override {
    const auto id = x_is_signed ? Intrinsic::aarch64_neon_sdot : Intrinsic::aarch64_neon_udot;
    return by_halves(b, [&](int which) {
      Value* start = half(b, sum, which);
      return b.CreateIntrinsic(start->getType(), id,
                               {start, as_bytes(b, half(b, x, which)), as_bytes(b, half(b, y, which))});
    });
  }

  Value* add_pairs_of_products(CodeBuilder& b, Value* x, Value* y) const override {
    llvm::Type* wide = x->getType()->getWithNewBitWidth(32);
    Value* products = b.CreateMul(b.CreateSExt(x, wide), b.CreateSExt(y, wide));
    Value* evens = b.CreateShuffleVector(products, {0, 2, 4, 6, 8, 10, 12, 14});
    return b.CreateAdd(evens, b.CreateShuffleVector(products, {1, 3, 5, 7, 9, 11, 13, 15}));
  }

  void finish(llvm::Function& kernel) const override {
    std::vector<llvm::IntrinsicInst*> calls;
    for (llvm::Instruction& inst : llvm::instructions(kernel)) {
      if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&inst)) calls.push_back(call);
      if (rounds_twice(inst)) round_once(inst);
    }
    Unmasker unmasker(kernel);
    for (llvm::IntrinsicInst* call : calls) unmasker.visit(*call);
  }
};

void start() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

// An extension that the JIT uses: LLVM's name for it, and Linux's bit.
struct Extension {
  const char* feature;
  unsigned long capability;
};
constexpr Extension kAtomics{"+lse", 1 << 8};
constexpr Extension kDotProducts{"+dotprod", 1 << 20};

bool has(Extension extension, const std::string& cpu, Output output) {
  const bool host_has_it = getauxval(AT_HWCAP) & extension.capability;
  if (cpu.empty()) return host_has_it;
  std::string error;
  const llvm::Target* arm = llvm::TargetRegistry::lookupTarget(kTriple, error);
  if (!arm) fail(Failure::Internal, "{}", error);
  using Subtarget = std::unique_ptr<llvm::MCSubtargetInfo>;
  if (!Subtarget(arm->createMCSubtargetInfo(kTriple, "", ""))->isCPUStringValid(cpu))
    fail(Failure::InvalidInput, "SOFTWARP_CPU is '{}', which is no AArch64 processor that LLVM knows; try generic",
         cpu);
  return Subtarget(arm->createMCSubtargetInfo(kTriple, cpu, ""))->checkFeatures(extension.feature) &&
         (host_has_it || output == Output::Assembly);
}

}  // namespace

Target arm_target(const std::string& cpu, Output output) {
  static const Arm& instruction_set = *new Arm;
  static std::once_flag has_started;
  std::call_once(has_started, start);

  // A named processor would bring SVE with it, which a virtual machine may hide.
  Target found{&instruction_set, kTriple, "generic", "+neon", {.has_gpu_floats = false}};
  if (has(kAtomics, cpu, output)) found.features += std::string(",") + kAtomics.feature;
  if (has(kDotProducts, cpu, output)) {
    found.features += std::string(",") + kDotProducts.feature;
    found.machine.dots = Machine::Dots::Alike;
  }
  return found;
}

}  // namespace softwarp::jit
