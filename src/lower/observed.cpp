#include "lower/observed.hpp"

#include <algorithm>
#include <set>

#include "ir/remark.hpp"
#include "ir/routines.hpp"
#include "lower/function_state.hpp"
#include "ptx/forms.hpp"
#include "support/nan_watch.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

// A register's origin, unless it is an array's offset.
constexpr int64_t kUnset = -1;
constexpr int64_t kOther = -2;
constexpr int64_t kDistance = -3;  // from an array, so that a sum with it may point anywhere

bool is_one_of(std::string_view opcode, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::find(opcodes, opcode) != opcodes.end();
}

int64_t either(int64_t a, int64_t b) {
  if (a == kUnset || a == b) return b;
  if (b == kUnset) return a;
  return a == kDistance || b == kDistance ? kDistance : kOther;
}

int64_t sum(int64_t a, int64_t b) {
  if (a == kUnset || b == kUnset) return kUnset;
  if (a == kDistance || b == kDistance) return kDistance;
  return a >= 0 && b >= 0 ? kOther : std::max(a, b);
}

void remark(Context& c, ir::Remark kind, std::vector<Value> operands) {
  c.effect(Op::Routine, std::move(operands), ir::RoutineUse{ir::RoutineId::Remark, uint32_t(kind)});
}

ptx::Type operand_type(const ptx::Instruction& instruction, size_t index) {
  return ptx::forms()[instruction.form].operands[index].type(*instruction.spelling);
}

// The low bits of a matrix's address, and its stride in bytes, or 0 if the instruction has none.
std::pair<Value, Value> matrix_place(Context& c, const ptx::Instruction& instruction) {
  Value address = c.u32(0);
  for (const ptx::Operand& operand : instruction.operands) {
    if (operand.kind != Kind::Address || operand.elements.size() != 1) continue;
    address = c.add(c.read_operand(operand.elements[0], ptx::Type::U32), operand.value.bits);
  }
  if (instruction.operands.size() < 3) return {address, c.u32(0)};
  const Value elements = c.read_operand(instruction.operands[2], ptx::Type::U32);
  return {address, c.shr_u(c.mul(elements, ptx::bits(instruction.spelling->types[0])), 3)};
}

struct Classes {
  Value is_nan;
  Value is_not_finite;
};

// Of any float in these operands.
Classes classify(Context& c, const ptx::Instruction& instruction, size_t first, size_t end) {
  Classes any{c.boolean(false), c.boolean(false)};
  const auto add = [&](Value bits, uint64_t infinity, uint64_t magnitude) {
    const Value size = c.bit_and(bits, magnitude);
    any.is_nan = c.bit_or(any.is_nan, c.lt_u(c.like(size, infinity), size));
    any.is_not_finite = c.bit_or(any.is_not_finite, c.le_u(c.like(size, infinity), size));
  };
  for (size_t i = first; i < end; ++i) {
    using enum ptx::Type;
    ptx::Type type = operand_type(instruction, i);
    // Its fragments are bare bits, which its suffixes give types to.
    if (instruction.spelling->opcode == "mma" && i < 4) type = instruction.spelling->types[i];
    const bool is_half = type == F16 || type == F16x2;
    if (!is_half && type != BF16 && type != BF16x2 && type != F32 && type != TF32 && type != F64) continue;
    for (const ptx::Operand& part : parts_of(instruction.operands[i])) {
      if (part.kind != Kind::Register && part.kind != Kind::Immediate) continue;
      const Value bits = c.read_operand(part, operand_type(instruction, i));
      if (type == F64) {
        add(bits, uint64_t{0x7ff} << 52, INT64_MAX);
      } else if (type == F32 || type == TF32) {
        add(bits, 0x7f800000, INT32_MAX);
      } else {
        add(bits, is_half ? 0x7c00 : 0x7f80, INT16_MAX);
        if (c.type(bits) == Type::B32) add(c.shr_u(bits, 16), is_half ? 0x7c00 : 0x7f80, INT16_MAX);
      }
    }
  }
  return any;
}

// Values are local to a block, and an instruction may end its own.
template <typename Use>
void lower_between(Context& c, const ptx::Instruction& instruction, Value first, Value second, Use use) {
  const ir::Variable kept[] = {c.function().new_variable(c.type(first)), c.function().new_variable(c.type(second))};
  c.write(kept[0], first);
  c.write(kept[1], second);
  c.lower(instruction);
  const Value first_again = c.read(kept[0]);
  use(first_again, c.read(kept[1]));
}

bool moves_matrix(const ptx::Spelling& spelling) {
  return is_one_of(spelling.opcode, {"ldmatrix", "stmatrix"}) ||
         (spelling.opcode == "wmma" && (spelling.has("load") || spelling.has("store")));
}

Value is_misaligned(Context& c, const ptx::Instruction& instruction, Value address, Value stride) {
  const Value has_low_bits = c.ne(c.bit_and(c.bit_or(address, stride), ir::kMatrixAlignment - 1), 0U);
  if (instruction.spelling->opcode == "wmma") return has_low_bits;
  // Each 8 lanes give the rows of one matrix.
  return c.bit_and(has_low_bits, c.lt_u(c.special(ir::Special::Lane), 8 * instruction.spelling->vector_length));
}

void lower_matrix_access(Context& c, const ptx::Instruction& instruction) {
  const auto [low_bits, step] = matrix_place(c, instruction);
  lower_between(c, instruction, low_bits, step, [&](Value address, Value stride) {
    remark(c, ir::Remark::MisalignedMatrix, {is_misaligned(c, instruction, address, stride), address, stride});
  });
}

void lower_arithmetic(Context& c, const ptx::Instruction& instruction) {
  const Classes sources = classify(c, instruction, 1, instruction.operands.size());
  lower_between(c, instruction, sources.is_nan, sources.is_not_finite, [&](Value had_nan, Value had_either) {
    const Classes result = classify(c, instruction, 0, 1);
    remark(c, ir::Remark::MakesNaN, {c.bit_and(result.is_nan, c.bit_not(had_nan))});
    remark(c, ir::Remark::MakesInfinity, {c.bit_and(result.is_not_finite, c.bit_not(had_either))});
  });
}

}  // namespace

Annotator::Annotator(const ptx::Body& body) : body_(body) {
  find_arrays();
  if (offsets_.size() > 2) follow_pointers();
}

// LLVM puts all of a function's arrays into one depot, and takes the address of each by an add.u64 to the depot's.
void Annotator::find_arrays() {
  std::set<uint32_t> bases;
  for (const ptx::Instruction& instruction : body_.instructions) {
    const std::vector<ptx::Operand>& operands = instruction.operands;
    if (operands.size() < 2 || operands[0].kind != Kind::Register) continue;
    const bool is_of_base = operands[1].kind == Kind::Register && bases.contains(operands[1].index);
    if (operands[1].kind == Kind::LocalVariable &&
        body_.variables[operands[1].index].name.starts_with("__local_depot")) {
      depot_ = &operands[1];
      bases.insert(operands[0].index);
    } else if (is_of_base && instruction.spelling->opcode == "cvta") {
      bases.insert(operands[0].index);
    } else if (is_of_base && instruction.spelling->text == "add.u64" && operands[2].kind == Kind::Immediate) {
      if (operands[2].value.bits >= body_.variables[depot_->index].bytes) continue;
      offsets_.push_back(starts_[&instruction] = int64_t(operands[2].value.bits));
    }
  }
  if (depot_) offsets_.push_back(int64_t(body_.variables[depot_->index].bytes));
  std::ranges::sort(offsets_);
  offsets_.erase(std::ranges::unique(offsets_).begin(), offsets_.end());
}

int64_t Annotator::origin_of(const ptx::Operand& operand) const {
  return operand.kind == Kind::Register ? origins_[operand.index] : kOther;
}

int64_t Annotator::origin_of_result(const ptx::Instruction& instruction) const {
  if (const auto start = starts_.find(&instruction); start != starts_.end()) return start->second;
  const std::string_view opcode = instruction.spelling->opcode;
  const auto source = [&](size_t index) { return origin_of(instruction.operands[index]); };
  if (instruction.operands[0].kind != Kind::Register) return kOther;
  if (opcode == "mov" || opcode == "cvta" || opcode == "cvt") return source(1);
  if (opcode == "add" || opcode == "or") return sum(source(1), source(2));
  if (opcode == "selp") return either(source(1), source(2));
  if (opcode == "mad") return source(3);
  if (opcode == "sub") return source(2) >= 0 ? kDistance : sum(source(1), source(2));
  return opcode == "neg" && source(1) >= 0 ? kDistance : kOther;
}

void Annotator::follow_pointers() {
  constexpr int kMaxRounds = 8;
  origins_.assign(body_.registers.size(), kUnset);
  for (const ptx::Operand& parameter : body_.parameters) {
    if (parameter.kind == Kind::Register) origins_[parameter.index] = kOther;
  }
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::vector<int64_t> before = origins_;
    for (const ptx::Instruction& instruction : body_.instructions) {
      if (instruction.operands.empty() || instruction.operands[0].kind == Kind::Address) continue;
      const ptx::Operand& result = instruction.operands[0];
      for (const ptx::Operand& part : result.elements.empty() ? std::span(&result, 1) : std::span(result.elements)) {
        if (part.kind == Kind::Register)
          origins_[part.index] = either(origins_[part.index], origin_of_result(instruction));
      }
    }
    if (origins_ == before) return;
  }
  origins_.clear();
}

void Annotator::note_array(Context& c, const ptx::Instruction& instruction) const {
  for (const ptx::Operand& operand : instruction.operands) {
    if (operand.kind != Kind::Address || operand.elements.size() != 1) continue;
    const int64_t start = origin_of(operand.elements[0]);
    if (start < 0) continue;
    const Value address = c.add(c.state().locate(c, *depot_).value, start);
    const Value bytes = c.u32(*std::ranges::upper_bound(offsets_, start) - start);
    c.effect(Op::Note, {c.boolean(true), address, bytes}, ir::NoteKind::LocalObject);
  }
}

void lower_strictly(Context& c, const ptx::Instruction& instruction) {
  if (instruction.guard || !moves_matrix(*instruction.spelling)) return c.lower(instruction);
  const auto [low_bits, step] = matrix_place(c, instruction);
  lower_between(c, instruction, low_bits, step, [&](Value address, Value stride) {
    c.trap_if(is_misaligned(c, instruction, address, stride), Failure::MisalignedAddress);
  });
}

void Annotator::lower(Context& c, const ptx::Instruction& instruction) {
  if (instruction.guard) return c.lower(instruction);
  const ptx::Spelling& spelling = *instruction.spelling;
  if (!origins_.empty() && is_one_of(spelling.opcode, {"ld", "st"})) note_array(c, instruction);
  if (moves_matrix(spelling)) return lower_matrix_access(c, instruction);
  const bool may_overflow = is_one_of(spelling.opcode, {"add", "sub", "mul", "div", "fma", "mad", "rcp", "sqrt",
                                                        "rsqrt", "ex2", "lg2", "sin", "cos", "cvt", "mma"});
  if (watches_nan() && may_overflow) return lower_arithmetic(c, instruction);
  c.lower(instruction);
}

}  // namespace softwarp::lower
