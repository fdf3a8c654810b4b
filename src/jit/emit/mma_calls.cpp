#include "jit/emit/mma_calls.hpp"

#include <algorithm>

#include "exec/routines/mma_rows.hpp"
#include "ir/mma_layout.hpp"

namespace softwarp::jit {

using ir::Fragment;
using llvm::Value;

constexpr int64_t kRegisterBytes = sizeof(exec::Lanes);

bool MmaCalls::takes(const ir::Inst& inst) const {
  if (inst.op != ir::Op::Mma || e_.plan.is_inlined(inst)) return false;
  const auto shape = inst.attribute.as<ir::MmaShape>();
  return exec::mma_steps(shape).multiply && (shape.d == ir::Element::S32 || !e_.plan.flushes);
}

std::array<MmaCalls::Contents, 3> MmaCalls::operands(const ir::Inst& inst) {
  const auto shape = inst.attribute.as<ir::MmaShape>();
  const auto b = inst.args.begin() + Fragment{shape, Fragment::A}.registers();
  const auto c = b + Fragment{shape, Fragment::B}.registers();
  return {Contents{{inst.args.begin(), b}, Callee{Callee::UnpackA, inst.attribute.bits()}},
          Contents{{b, c}, Callee{Callee::UnpackB, inst.attribute.bits()}}, Contents{{c, inst.args.end()}, {}}};
}

void MmaCalls::start_block(std::span<const Turn> turns) {
  needs_.clear();
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    if (!takes(*turns[turn].inst)) continue;
    for (const Contents& contents : operands(*turns[turn].inst)) needs_[contents].last_turn = turn;
  }
  if (needs_.empty()) return;
  for (Buffer& buffer : buffers_) buffer.busy_until = 0;
  last_uses_.clear();
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    for (const ir::Value arg : turns[turn].inst->args) last_uses_[arg] = turn;
  }
  for (const ir::Edge& edge : e_.function.blocks[e_.current()].edges) {
    for (const ir::Value arg : edge.args) last_uses_[arg] = turns.size();
  }
}

Value* MmaCalls::take_buffer(size_t registers, size_t turn, size_t last_turn) {
  auto found = std::ranges::find_if(
      buffers_, [&](const Buffer& buffer) { return buffer.registers == registers && buffer.busy_until <= turn; });
  if (found == buffers_.end()) {
    llvm::AllocaInst* room = e_.new_cell(llvm::ArrayType::get(e_.getInt8Ty(), registers * kRegisterBytes));
    room->setAlignment(llvm::Align(alignof(exec::Lanes)));
    found = buffers_.insert(found, {room, registers, 0});
  }
  found->busy_until = last_turn + 1;
  return found->start;
}

Value* MmaCalls::place(const Contents& contents, size_t turn) {
  Need& need = needs_.at(contents);
  if (need.buffer) return need.buffer;
  need.buffer = take_buffer(contents.registers.size(), turn, need.last_turn);
  for (size_t i = 0; i < contents.registers.size(); ++i)
    e_.store_lanes(contents.registers[i], e_.at(need.buffer, int64_t(i) * kRegisterBytes));
  if (contents.unpacking) e_.call(*contents.unpacking, {need.buffer, need.buffer});
  return need.buffer;
}

void MmaCalls::write(const ir::Inst& inst, size_t turn) {
  Values args{e_.getInt64(inst.attribute.bits())};
  for (const Contents& contents : operands(inst)) args.push_back(place(contents, turn));
  Contents results;
  size_t last_turn = turn;
  for (unsigned i = 0; i < inst.result_count; ++i)
    last_turn = std::max(last_turn, last_uses_[results.registers.emplace_back(inst.result(i))]);
  Value* d = needs_[results].buffer = take_buffer(inst.result_count, turn, last_turn);
  args.push_back(d);
  e_.call({Callee::Multiply, inst.attribute.bits()}, args);
  for (unsigned i = 0; i < inst.result_count; ++i) e_.define_in(inst.result(i), e_.at(d, i * kRegisterBytes));
}

}  // namespace softwarp::jit
