// Values that are made again wherever they are used: tables, and what the launch fixes.
#include "exec/specials.hpp"
#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

using ir::Op;
using llvm::Value;

// Predicates are kept as bits.
Value* Emitter::table_entry(unsigned index, ir::Type type, Value* lane, bool as_vector) {
  const ir::Table& table = function.tables[index];
  const bool is_bits = type == ir::Type::B1;
  llvm::Type* element = is_bits ? getInt32Ty() : integer(type);
  llvm::GlobalVariable*& global = tables_[4 * size_t{index} + static_cast<size_t>(type)];
  if (!global) {
    std::vector<uint64_t> numbers = is_bits ? std::vector<uint64_t>(table.entries.size() / kWarpSize) : table.entries;
    for (size_t i = 0; is_bits && i < table.entries.size(); ++i)
      numbers[i / kWarpSize] |= table.entries[i] << i % kWarpSize;
    std::vector<llvm::Constant*> entries;
    for (const uint64_t number : numbers) entries.push_back(llvm::ConstantInt::get(element, number));
    auto* array = llvm::ArrayType::get(element, entries.size());
    global = new llvm::GlobalVariable(module, array, true, llvm::GlobalValue::PrivateLinkage,
                                      llvm::ConstantArray::get(array, entries));
    global->setAlignment(llvm::Align(64));
  }
  Value* row = table.entries.size() > kWarpSize ? warp_index : getInt32(0);
  const auto entry = [&](Value* number) { return CreateGEP(element, global, CreateZExt(number, getInt64Ty())); };
  if (!is_bits)
    return read(as_vector ? vector(element) : element, entry(CreateAdd(CreateMul(row, getInt32(kWarpSize)), lane)));
  if (as_vector) return read_predicate(CreateGEP(getInt8Ty(), entry(row), CreateLShr(lane, 3)));
  return CreateTrunc(CreateLShr(read(element, entry(row)), lane), getInt1Ty());
}

Value* Emitter::make_free(const ir::Inst& inst, unsigned part) {
  const ir::Type type = function.type(inst.result());
  const auto launch_pointer = [&](size_t offset) { return read(getPtrTy(), launch, int64_t(offset)); };
  if (inst.op == Op::Symbol)
    return read(getInt64Ty(), launch_pointer(offsetof(exec::Launch, symbols)), int64_t(8 * inst.attribute.bits()));
  if (inst.op == Op::Param) {
    const auto field = inst.attribute.as<ir::ParamField>();
    return CreateZExt(
        read(getIntNTy(8 * field.bytes), launch_pointer(offsetof(exec::Launch, parameters)), field.offset),
        integer(type));
  }
  if (inst.op == Op::Special) {
    const auto field = *exec::field_of(inst.attribute.as<ir::Special>());
    Value* const owners[] = {launch, block, warp};
    return read(integer(type), owners[size_t(field.owner)], int64_t(field.offset));
  }

  const ir::Table& table = function.tables[inst.attribute.bits()];
  const unsigned warps = table.entries.size() / kWarpSize;
  const uint64_t step = table.at(1, 0) - table.at(0, 0);
  bool is_affine = plan.is_uniform[inst.result()] ? type != ir::Type::B1 : !step;
  for (unsigned i = 0; i < warps * kWarpSize; ++i) {
    is_affine &= !((table.at(0, i % kWarpSize) + i / kWarpSize * step - table.entries[i]) & all_ones(type));
  }
  if (!is_affine)
    return table_entry(inst.attribute.bits(), type, getInt32(part * lanes), !plan.is_uniform[inst.result()]);
  if (!plan.is_uniform[inst.result()])
    return constants(integer(type), [&](unsigned lane) { return table.at(0, part * lanes + lane); });
  const auto number = [&](uint64_t bits) { return llvm::ConstantInt::get(integer(type), bits & all_ones(type)); };
  return CreateAdd(CreateMul(CreateZExtOrTrunc(warp_index, integer(type)), number(step)), number(table.at(0, 0)));
}

}  // namespace softwarp::jit
