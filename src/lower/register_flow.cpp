#include "lower/register_flow.hpp"

#include <algorithm>
#include <map>

#include "ptx/forms.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

void add_registers(const ptx::Operand& operand, std::vector<uint32_t>& registers) {
  if (operand.kind == Kind::Register) registers.push_back(operand.index);
  for (const ptx::Operand& element : operand.elements) add_registers(element, registers);
}

std::vector<RegisterFlow::Block> find_blocks(const ptx::Body& body) {
  const auto count = uint32_t(body.instructions.size());
  std::map<uint32_t, uint32_t> numbers{{0, 0}};  // by first position
  for (uint32_t position = 0; position + 1 < count; ++position) {
    if (successors(body, position) != std::vector{position + 1}) numbers[position + 1];
  }
  for (const ptx::Label& label : body.labels) {
    if (label.kind == ptx::Label::Kind::Code && label.is_used && label.position < count) numbers[label.position];
  }
  std::vector<RegisterFlow::Block> blocks;
  for (auto& [first, number] : numbers) {
    number = blocks.size();
    if (!blocks.empty()) blocks.back().last = first - 1;
    blocks.push_back({first, count - 1, {}, std::vector<bool>(body.registers.size())});
  }
  for (RegisterFlow::Block& block : blocks) {
    for (const uint32_t position : successors(body, block.last)) block.successors.push_back(numbers.at(position));
  }
  return blocks;
}

}  // namespace

RegisterUses register_uses(const ptx::Instruction& instruction) {
  const std::vector<ptx::OperandRule>& rules = ptx::forms()[instruction.form].operands;
  RegisterUses uses;
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const bool is_written = i < rules.size() && rules[i].is_destination;
    if (is_written) add_registers(instruction.operands[i], uses.writes);
    if (!is_written || instruction.guard) add_registers(instruction.operands[i], uses.reads);
  }
  return uses;
}

std::vector<uint32_t> successors(const ptx::Body& body, uint32_t position) {
  const ptx::Instruction& instruction = body.instructions[position];
  const std::string_view opcode = instruction.spelling->opcode;
  const bool is_branch = opcode == "bra" || opcode == "brx";
  std::vector<uint32_t> positions;
  if (is_branch) {
    const ptx::Label& label = body.labels[instruction.operands.back().index];
    if (label.kind == ptx::Label::Kind::Code) positions.push_back(label.position);
    if (label.kind == ptx::Label::Kind::BranchTargets) {
      for (const uint32_t target : label.targets) positions.push_back(body.labels[target].position);
    }
  }
  if (instruction.guard || !(is_branch || opcode == "ret" || opcode == "exit" || opcode == "trap"))
    positions.push_back(position + 1);
  std::erase(positions, body.instructions.size());
  return positions;
}

RegisterFlow::RegisterFlow(const ptx::Body& body, const std::vector<RegisterUses>& uses)
    : blocks_(find_blocks(body)), dying_(uses.size()) {
  // Only registers that some block reads before it writes them can be live between blocks.
  std::vector<std::vector<uint32_t>> predecessors(blocks_.size());
  std::vector<std::vector<bool>> writes(blocks_.size(), std::vector<bool>(body.registers.size()));
  std::vector<std::pair<uint32_t, uint32_t>> work;  // a block, and a register that is live at its start
  for (uint32_t b = 0; b < blocks_.size(); ++b) {
    for (const uint32_t next : blocks_[b].successors) predecessors[next].push_back(b);
    for (uint32_t position = blocks_[b].first; position <= blocks_[b].last; ++position) {
      for (const uint32_t reg : uses[position].reads) {
        if (!writes[b][reg]) work.emplace_back(b, reg);
      }
      for (const uint32_t reg : uses[position].writes) writes[b][reg] = true;
    }
  }
  while (!work.empty()) {
    const auto [b, reg] = work.back();
    work.pop_back();
    if (blocks_[b].live_in[reg]) continue;
    blocks_[b].live_in[reg] = true;
    for (const uint32_t before : predecessors[b]) {
      if (!writes[before][reg]) work.emplace_back(before, reg);
    }
  }

  for (const Block& block : blocks_) {
    std::map<uint32_t, bool> decided;  // by this block's later instructions
    const auto is_live = [&](uint32_t reg) {
      if (const auto found = decided.find(reg); found != decided.end()) return found->second;
      return std::ranges::any_of(block.successors, [&](uint32_t next) { return bool(blocks_[next].live_in[reg]); });
    };
    for (uint32_t position = block.last + 1; position-- > block.first;) {
      for (const std::vector<uint32_t>* registers : {&uses[position].reads, &uses[position].writes}) {
        for (const uint32_t reg : *registers) {
          if (!is_live(reg)) dying_[position].push_back(reg);
        }
      }
      for (const uint32_t reg : uses[position].writes) decided[reg] = false;
      for (const uint32_t reg : uses[position].reads) decided[reg] = true;
    }
  }
}

}  // namespace softwarp::lower
