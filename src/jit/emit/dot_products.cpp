// dp4a, and mma on bytes.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include "ir/mma_layout.hpp"
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* top_bits(Value* like) { return llvm::ConstantInt::get(like->getType(), 0x80808080); }

// The processor multiplies only some kinds of bytes together. Flipping b's top bits turns it into the other kind, and
// adds the product of a and the top bits alone.
bool needs_flipping(const Emitter& e, bool are_alike) {
  return are_alike != (e.plan.machine.dots == Machine::Dots::Alike);
}

Value* dot_natively(Emitter& e, Value* sum, Value* a, bool a_is_signed, Value* b) {
  return e.instruction_set.dot_bytes(e, sum, a, a_is_signed, b);
}

bool has_small_bytes(const Emitter& e, Value* words) {
  return llvm::APInt(32, 0x80808080).isSubsetOf(llvm::computeKnownBits(words, e.module.getDataLayout()).Zero);
}

// One byte of each `unit` bits, extended to fill them.
Value* extract_bytes(Emitter& e, Value* words, unsigned unit, unsigned index, bool is_signed) {
  if (unit == 16) words = e.CreateBitCast(words, llvm::FixedVectorType::get(e.getInt16Ty(), 2 * e.lanes));
  Value* top = e.CreateShl(words, unit - 8 - 8 * index);
  return is_signed ? e.CreateAShr(top, unit - 8) : e.CreateLShr(top, unit - 8);
}

}  // namespace

Value* dot_bytes(Emitter& e, Value* sum, Value* a, bool a_is_signed, Value* b, bool b_is_signed) {
  const bool is_vector = sum->getType()->isVectorTy();
  // Quantised weights are mostly unpacked by masking, and such bytes may be taken for either kind.
  if (is_vector && has_small_bytes(e, b)) {
    std::swap(a, b);
    std::swap(a_is_signed, b_is_signed);
  }
  if (is_vector && has_small_bytes(e, a)) {
    a_is_signed = b_is_signed == (e.plan.machine.dots == Machine::Dots::Alike);
    const bool may_multiply_bytes = b_is_signed && e.plan.machine.dots == Machine::Dots::None;
    if (Value* dots = may_multiply_bytes ? e.instruction_set.dot_small_bytes(e, a, b) : nullptr)
      return e.CreateAdd(sum, dots);
  }
  if (is_vector && e.plan.machine.dots != Machine::Dots::None) {
    if (!needs_flipping(e, a_is_signed == b_is_signed)) return dot_natively(e, sum, a, a_is_signed, b);
    Value* excess = dot_natively(e, llvm::Constant::getNullValue(sum->getType()), a, a_is_signed, top_bits(a));
    return dot_natively(e, e.CreateSub(sum, excess), a, a_is_signed, e.CreateXor(b, top_bits(b)));
  }
  const unsigned unit = is_vector ? 16 : 32;
  for (unsigned i = 0; i < unit / 8; ++i) {
    Value* x = extract_bytes(e, a, unit, i, a_is_signed);
    Value* y = extract_bytes(e, b, unit, i, b_is_signed);
    sum = e.CreateAdd(sum, is_vector ? e.instruction_set.add_pairs_of_products(e, x, y) : e.CreateMul(x, y));
  }
  return sum;
}

// Four lanes hold a row of A, a word each, and four a column of B. So for each word, a lane takes its row's from a
// neighbour and its column's from anywhere. Products that share an operand share these shuffles too, once LLVM has
// merged them.
void emit_mma(Emitter& e, const ir::Inst& inst, unsigned part) {
  using ir::Fragment;
  const auto shape = inst.attribute.as<ir::MmaShape>();
  const unsigned bands = shape.m / 8;
  const unsigned first_b = Fragment{shape, Fragment::A}.registers();
  const unsigned steps = Fragment{shape, Fragment::B}.registers();
  const bool a_is_signed = shape.a == ir::Element::S8;
  const bool flips = needs_flipping(e, shape.a == shape.b);

  std::vector<std::vector<int>> from_row(4);
  std::vector<std::vector<int>> from_column(8);
  for (int lane = 0; lane < int(e.lanes); ++lane) {
    for (int word = 0; word < 4; ++word) from_row[word].push_back(lane / 4 * 4 + word);
    for (int word = 0; word < 8; ++word) from_column[word].push_back(lane % 4 * 8 + word);
  }
  std::vector<Values> columns;
  for (unsigned step = 0; step < steps; ++step) {
    Values b;
    for (unsigned p = 0; p < e.parts; ++p) {
      b.push_back(e.as_integer(e.part(inst.args[first_b + step], p)));
      if (flips) b.back() = e.CreateXor(b.back(), top_bits(b.back()));
    }
    columns.push_back(rearrange(e, b, from_column));
  }

  Value* zero = llvm::Constant::getNullValue(e.vector(e.getInt32Ty()));
  for (unsigned band = 0; band < bands; ++band) {
    Values row;
    for (unsigned step = 0; step < steps; ++step) {
      row.append(rearrange(e, {e.as_integer(e.part(inst.args[step * bands + band], part))}, from_row));
    }
    Value* excess = zero;
    for (Value* word : row) excess = flips ? dot_natively(e, excess, word, a_is_signed, top_bits(word)) : zero;
    for (unsigned i = 0; i < 2; ++i) {
      Value* c = e.as_integer(e.part(inst.args[first_b + steps + 2 * band + i], part));
      Value* sum = e.CreateSub(shape.saturates ? zero : c, excess);
      for (unsigned word = 0; word < row.size(); ++word)
        sum = dot_natively(e, sum, row[word], a_is_signed, columns[word / 4][4 * i + word % 4]);
      e.define(inst.result(2 * band + i), part,
               shape.saturates ? e.CreateBinaryIntrinsic(Intrinsic::sadd_sat, c, sum) : sum);
    }
  }
}

}  // namespace softwarp::jit
