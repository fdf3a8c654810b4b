// Predicates, as vectors and as bits.
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

using llvm::Value;

Value* Emitter::to_lanes(Value* bits, unsigned part) {
  if (is_true(bits)) return splat(getTrue());
  Value* own = CreateTrunc(CreateLShr(bits, uint64_t{part} * lanes), getIntNTy(lanes));
  if (plan.machine.has_mask_registers) return CreateBitCast(own, vector(getInt1Ty()));
  Value* to_signs = constants(getInt32Ty(), [&](unsigned lane) { return 31 - part * lanes - lane; });
  Value* chosen = CreateIsNeg(CreateShl(splat(CreateZExt(bits, getInt32Ty())), to_signs));
  bits_behind_[chosen] = own;
  return chosen;
}

Value* Emitter::read_predicate(Value* from) {
  return plan.machine.has_mask_registers ? read(vector(getInt1Ty()), from) : to_lanes(read(getIntNTy(lanes), from), 0);
}

Value* Emitter::to_bits(Value* chosen) {
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(chosen); constant && constant->getSplatValue()) {
    return CreateSExt(constant->getSplatValue(), getIntNTy(lanes));
  }
  if (Value* bits = bits_behind_.lookup(chosen)) return bits;
  return instruction_set.to_bits(*this, chosen);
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

}  // namespace softwarp::jit
