// Each operation is written once, for a scalar or for a vector. They must give the bits that ir/lane_functions give.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include <cmath>
#include <numeric>

#include "ir/float_modes.hpp"
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {
namespace {

using ir::Op;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

bool is_made_before(const Value* a, const Value* b) {
  const auto* first = llvm::dyn_cast<llvm::Instruction>(a);
  const auto* second = llvm::dyn_cast<llvm::Instruction>(b);
  return first && second && first->getParent() == second->getParent() && first->comesBefore(second);
}

class Lanewise {
 public:
  Lanewise(Emitter& e, const ir::Inst& inst, unsigned part)
      : e_(e), inst_(inst), part_(part), is_scalar_(e.plan.is_uniform[inst.result()]) {
    result_ = e.integer(e.function.type(inst.result()));
    if (!is_scalar_) result_ = e.vector(result_);
  }

  Value* run() {
    constexpr Intrinsic::ID kRoundings[] = {Intrinsic::roundeven, Intrinsic::trunc, Intrinsic::floor, Intrinsic::ceil};
    if (ir::has(inst_.op, ir::kBasic) && ir::rounding(inst_) != ir::Rounding::Nearest) return rounded();
    switch (inst_.op) {
      case Op::Add: return e_.CreateAdd(bits(0), bits(1));
      case Op::Sub: return e_.CreateSub(bits(0), bits(1));
      case Op::Mul: return e_.CreateMul(bits(0), bits(1));
      case Op::MulHiS:
      case Op::MulHiU: return multiply_high(bits(0), bits(1), inst_.op == Op::MulHiS);
      case Op::MinS: return binary(Intrinsic::smin);
      case Op::MinU: return binary(Intrinsic::umin);
      case Op::MaxS: return binary(Intrinsic::smax);
      case Op::MaxU: return binary(Intrinsic::umax);
      case Op::And: return e_.CreateAnd(bits(0), bits(1));
      case Op::Or: return e_.CreateOr(bits(0), bits(1));
      case Op::Xor: return e_.CreateXor(bits(0), bits(1));
      case Op::Shl:
      case Op::ShrU: return shift(bits(0), bits(1));
      case Op::ShrS: return shift_signed(bits(0), bits(1));
      case Op::Popc: return e_.CreateUnaryIntrinsic(Intrinsic::ctpop, bits(0));
      case Op::Clz: return e_.CreateBinaryIntrinsic(Intrinsic::ctlz, bits(0), e_.getFalse());
      case Op::Brev: return e_.CreateUnaryIntrinsic(Intrinsic::bitreverse, bits(0));
      case Op::Prmt: return permute_bytes();
      case Op::Dp4a:
        return dot_bytes(e_, bits(2), bits(0), inst_.attribute.bits() & 1, bits(1), inst_.attribute.bits() & 2);
      case Op::Eq: return e_.CreateICmpEQ(bits(0), bits(1));
      case Op::Ne: return e_.CreateICmpNE(bits(0), bits(1));
      case Op::LtS: return e_.CreateICmpSLT(bits(0), bits(1));
      case Op::LtU: return e_.CreateICmpULT(bits(0), bits(1));
      case Op::LeS: return e_.CreateICmpSLE(bits(0), bits(1));
      case Op::LeU: return e_.CreateICmpULE(bits(0), bits(1));
      case Op::Select: return e_.CreateSelect(any(0), any(1), e_.CreateBitCast(any(2), any(1)->getType()));
      case Op::ZExt: return e_.CreateZExt(bits(0), result_);
      case Op::SExt: return e_.CreateSExt(bits(0), result_);
      case Op::Trunc: return e_.CreateTrunc(bits(0), result_);
      case Op::DivS:
      case Op::DivU:
      case Op::RemS:
      case Op::RemU: return divide(bits(0), bits(1));
      case Op::FAdd: return e_.CreateFAdd(unchosen(0), unchosen(1));
      case Op::FSub: return e_.CreateFSub(unchosen(0), unchosen(1));
      case Op::FMul: return e_.CreateFMul(unchosen(0), unchosen(1));
      case Op::FDiv: return e_.CreateFDiv(unchosen(0), unchosen(1));
      case Op::FFma:
        return e_.CreateIntrinsic(real(0)->getType(), Intrinsic::fma, {unchosen(0), unchosen(1), unchosen(2)});
      case Op::FSqrt: return e_.CreateUnaryIntrinsic(Intrinsic::sqrt, unchosen(0));
      case Op::FMin:
      case Op::FMax: return extreme(inst_.op == Op::FMax);
      case Op::FRound: return e_.CreateUnaryIntrinsic(kRoundings[size_t(ir::rounding(inst_))], unchosen(0));
      case Op::FNeg: return e_.CreateFNeg(real(0));
      case Op::FAbs: return e_.CreateUnaryIntrinsic(Intrinsic::fabs, real(0));
      case Op::FFlush:
        return e_.CreateSelect(e_.CreateIsNull(e_.CreateAnd(bits(0), 0x7f800000)), e_.CreateAnd(bits(0), 0x80000000),
                               bits(0));
      case Op::FCanonical: return canonical(real(0));
      // LLVM numbers its predicates by the same four bits.
      case Op::FCmp:
        return e_.CreateFCmp(llvm::CmpInst::Predicate(inst_.attribute.as<ir::FloatMode>().relations), unchosen(0),
                             unchosen(1));
      case Op::SToF:
      case Op::UToF: return to_real(real_result(), inst_.op == Op::SToF);
      case Op::FToS:
      case Op::FToU: return to_integer(real(0), inst_.op == Op::FToS);
      case Op::FToHalf: return e_.as_integer(e_.CreateFPTrunc(e_.as_real(canonical(real(0))), real_result()));
      case Op::FTrunc: return e_.CreateFPCast(unchosen(0), real_result());
      case Op::FExt:
      case Op::HalfToF: return e_.CreateFPCast(real(0), real_result());
#include "ir/other_cases.inc"
        break;
    }
    fail(Failure::Internal, "{} is not lanewise", ir::info(inst_.op).text);
  }

 private:
  Value* any(size_t i) { return is_scalar_ ? e_.scalar(inst_.args[i]) : e_.part(inst_.args[i], part_); }
  Value* bits(size_t i) { return e_.as_integer(any(i)); }
  Value* real(size_t i) { return e_.as_real(any(i)); }
  static Value* like(Value* other, uint64_t number) {
    return llvm::ConstantInt::get(other->getType(),
                                  number & UINT64_MAX >> (64 - other->getType()->getScalarSizeInBits()));
  }
  llvm::Type* real_result() { return e_.as_real(llvm::Constant::getNullValue(result_))->getType(); }
  unsigned width() const { return result_->getScalarSizeInBits(); }
  Value* binary(Intrinsic::ID id) { return e_.CreateBinaryIntrinsic(id, bits(0), bits(1)); }

  Value* shift(Value* a, Value* amount) {
    Value* is_within = e_.CreateICmpULT(amount, like(a, width()));
    Value* shifted = inst_.op == Op::Shl ? e_.CreateShl(a, amount) : e_.CreateLShr(a, amount);
    return Emitter::is_true(is_within) ? shifted : e_.CreateSelect(is_within, shifted, like(a, 0));
  }

  Value* shift_signed(Value* a, Value* amount) {
    Value* most = like(a, width() - 1);
    return e_.CreateAShr(a, e_.CreateSelect(e_.CreateICmpULT(amount, most), amount, most));
  }

  Value* multiply_high(Value* a, Value* b, bool is_signed) {
    if (is_scalar_ || width() < 64) {
      llvm::Type* wide = result_->getWithNewBitWidth(2 * width());
      Value* product = e_.CreateMul(e_.CreateIntCast(a, wide, is_signed), e_.CreateIntCast(b, wide, is_signed));
      return e_.CreateTrunc(e_.CreateLShr(product, width()), result_);
    }
    const auto low = [&](Value* x) { return e_.CreateAnd(x, UINT32_MAX); };
    const auto high = [&](Value* x) { return e_.CreateLShr(x, 32); };
    Value* first = e_.CreateAdd(e_.CreateMul(high(a), low(b)), high(e_.CreateMul(low(a), low(b))));
    Value* second = e_.CreateAdd(e_.CreateMul(low(a), high(b)), low(first));
    Value* sum = e_.CreateAdd(e_.CreateAdd(e_.CreateMul(high(a), high(b)), high(first)), high(second));
    if (!is_signed) return sum;
    return e_.CreateSub(sum,
                        e_.CreateAdd(e_.CreateAnd(e_.CreateAShr(a, 63), b), e_.CreateAnd(e_.CreateAShr(b, 63), a)));
  }

  // SIMD has no integer division, but binary64 holds 32-bit quotients exactly.
  Value* divide_magnitudes(Value* a, Value* b) {
    if (is_scalar_ || e_.function.is_constant(inst_.args[1])) return e_.CreateUDiv(a, b);
    llvm::Type* wide = result_->getWithNewType(e_.getDoubleTy());
    Value* x = e_.CreateUIToFP(a, wide);
    if (!e_.plan.is_uniform[inst_.args[1]]) return e_.CreateFPToUI(e_.CreateFDiv(x, e_.CreateUIToFP(b, wide)), result_);
    // The half keeps an exact quotient clear of the reciprocal's error.
    Value* divisor = e_.CreateUIToFP(e_.CreateExtractElement(b, uint64_t{0}), e_.getDoubleTy());
    Value* reciprocal = e_.splat(e_.CreateFDiv(llvm::ConstantFP::get(e_.getDoubleTy(), 1), divisor));
    return e_.CreateFPToUI(e_.CreateFMul(e_.CreateFAdd(x, llvm::ConstantFP::get(wide, 0.5)), reciprocal), result_);
  }

  Value* divide(Value* a, Value* b) {
    const bool is_signed = inst_.op == Op::DivS || inst_.op == Op::RemS;
    const auto negate_if = [&](Value* sign, Value* x) {
      return is_signed ? e_.CreateSelect(e_.CreateIsNeg(sign), e_.CreateNeg(x), x) : x;
    };
    Value* is_by_zero = e_.CreateIsNull(b);
    Value* divisor = e_.CreateSelect(is_by_zero, like(b, 1), negate_if(b, b));
    Value* quotient = negate_if(e_.CreateXor(a, b), divide_magnitudes(negate_if(a, a), divisor));
    const bool wants_quotient = inst_.op == Op::DivS || inst_.op == Op::DivU;
    Value* result = wants_quotient ? quotient : e_.CreateSub(a, e_.CreateMul(quotient, b));
    return e_.CreateSelect(is_by_zero, like(a, UINT64_MAX), result);
  }

  Value* permute_bytes() {
    const ir::Value selectors = inst_.args[2];
    if (!is_scalar_ && e_.function.is_constant(selectors) && !(e_.function.bits(selectors) & 0x8888)) {
      const unsigned count = 4 * e_.lanes;
      llvm::SmallVector<int, 64> order;
      for (unsigned i = 0; i < count; ++i) {
        const unsigned selector = e_.function.bits(selectors) >> i % 4 * 4 & 7;
        order.push_back(int(selector / 4 * count + i / 4 * 4 + selector % 4));
      }
      auto* bytes = llvm::FixedVectorType::get(e_.getInt8Ty(), count);
      return e_.CreateBitCast(
          e_.CreateShuffleVector(e_.CreateBitCast(any(0), bytes), e_.CreateBitCast(any(1), bytes), order), result_);
    }
    Value* result = like(bits(0), 0);
    for (uint64_t i = 0; i < 4; ++i) {
      Value* selector = e_.CreateLShr(bits(2), 4 * i);
      const auto has = [&](uint64_t bit) { return e_.CreateIsNotNull(e_.CreateAnd(selector, bit)); };
      Value* word = e_.CreateSelect(has(4), bits(1), bits(0));
      Value* top = e_.CreateShl(word, e_.CreateShl(e_.CreateAnd(e_.CreateNot(selector), 3), 3));
      Value* byte = e_.CreateLShr(e_.CreateSelect(has(8), e_.CreateAShr(top, 31), top), 24);
      result = e_.CreateOr(e_.CreateShl(byte, 8 * i), result);
    }
    return result;
  }

  Value* rounded() {
    Values operands;
    for (size_t i = 0; i < inst_.args.size(); ++i) operands.push_back(unchosen(i));
    return round_directed(e_, inst_, operands);
  }

  Value* extreme(bool is_max) {
    // LLVM cannot see that this commutes, as it does but for the payloads of binary64 NaNs.
    const bool swaps = width() == 32 && is_made_before(any(1), any(0));
    Value* a = real(swaps);
    Value* b = real(!swaps);
    Value* plain = e_.CreateSelect(is_max ? e_.CreateFCmpOGT(a, b) : e_.CreateFCmpOLT(a, b), a, b);
    Value* of_numbers = e_.as_integer(e_.CreateSelect(e_.CreateFCmpUNO(b, b), a, plain));
    Value* of_equals = is_max ? e_.CreateAnd(bits(0), bits(1)) : e_.CreateOr(bits(0), bits(1));
    return e_.CreateSelect(e_.CreateFCmpOEQ(a, b), of_equals, of_numbers);
  }

  Value* canonical(Value* x) {
    return e_.CreateSelect(e_.CreateFCmpUNO(x, x), like(e_.as_integer(x), INT32_MAX), e_.as_integer(x));
  }

  Value* hidden(size_t i) {
    if (is_scalar_ || !e_.plan.is_uniform[inst_.args[i]]) return e_.CreateArithmeticFence(real(i), real(i)->getType());
    Value* scalar = e_.as_real(e_.scalar(inst_.args[i]));
    return e_.splat(e_.CreateArithmeticFence(scalar, scalar->getType()));
  }

  // LLVM works out an operation on a choice among constants itself, and flushes nothing then. So it does where it sees
  // that lanes of an operand change nothing.
  Value* unchosen(size_t i) {
    const ir::Value operand = inst_.args[i];
    if (!e_.plan.flushes || e_.function.is_constant(operand)) return real(i);
    const Value* made = e_.plan.is_uniform[operand] ? e_.scalar(operand) : any(i);
    const bool is_arithmetic =
        llvm::isa<llvm::BinaryOperator, llvm::CallInst>(made) && made->getType()->isFPOrFPVectorTy();
    // LLVM sees into cells and tables, but not into other memory.
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(made);
    const bool is_unknown = load && !llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(
                                        llvm::getUnderlyingObject(load->getPointerOperand()));
    return is_arithmetic || is_unknown ? real(i) : hidden(i);
  }

  // LLVM's own saturating conversions go a lane at a time.
  Value* to_integer(Value* x, bool is_signed) {
    const auto number = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
    const double past_most = std::ldexp(1, int(width() - is_signed));
    const uint64_t most = UINT64_MAX >> (64 - width() + is_signed);
    Value* result = is_signed ? e_.CreateFPToSI(x, result_) : e_.CreateFPToUI(x, result_);
    result = e_.CreateSelect(e_.CreateFCmpOGE(x, number(past_most)), like(result, most), result);
    if (!is_signed) return e_.CreateSelect(e_.CreateFCmpOGT(x, number(0)), result, like(result, 0));
    result = e_.CreateSelect(e_.CreateFCmpOLE(x, number(-past_most)), like(result, most + 1), result);
    return e_.CreateSelect(e_.CreateFCmpUNO(x, x), like(result, 0), result);
  }

  // Converting a scalar takes two turns of the vector units, and looking it up takes none.
  Value* look_up_byte() {
    constexpr const char* kName = "byte_values";
    llvm::GlobalVariable* table = e_.module.getNamedGlobal(kName);
    if (!table) {
      std::vector<float> values(256);
      std::iota(values.begin(), values.end(), 0.0F);
      llvm::Constant* entries = llvm::ConstantDataArray::get(e_.getContext(), values);
      table = new llvm::GlobalVariable(e_.module, entries->getType(), true, llvm::GlobalValue::PrivateLinkage, entries,
                                       kName);
    }
    return e_.read(e_.getFloatTy(), e_.CreateGEP(e_.getFloatTy(), table, e_.CreateZExt(bits(0), e_.getInt64Ty())));
  }

  Value* to_real(llvm::Type* to, bool is_signed) {
    if (to->isFloatTy() && llvm::computeKnownBits(bits(0), e_.module.getDataLayout()).countMaxActiveBits() <= 8)
      return look_up_byte();
    return is_signed ? e_.CreateSIToFP(bits(0), to) : e_.CreateUIToFP(bits(0), to);
  }

  Emitter& e_;
  const ir::Inst& inst_;
  unsigned part_;
  bool is_scalar_;
  llvm::Type* result_;
};

}  // namespace

void emit_lanewise(Emitter& e, const ir::Inst& inst, unsigned part) {
  e.define(inst.result(), part, Lanewise(e, inst, part).run());
}

}  // namespace softwarp::jit
