// How control and registers flow through a function's instructions, before they are lowered.
#pragma once

#include <vector>

#include "ptx/body.hpp"

namespace softwarp::lower {

struct RegisterUses {
  std::vector<uint32_t> reads;  // with what is written under a guard, since that may keep its value
  std::vector<uint32_t> writes;
};
RegisterUses register_uses(const ptx::Instruction& instruction);

// Positions, of which the one past the last instruction is left out.
std::vector<uint32_t> successors(const ptx::Body& body, uint32_t position);

// Basic blocks, and which registers are live where.
class RegisterFlow {
 public:
  struct Block {
    uint32_t first = 0;
    uint32_t last = 0;
    std::vector<uint32_t> successors;
    std::vector<bool> live_in;
  };

  // Its `uses` are each instruction's.
  RegisterFlow(const ptx::Body& body, const std::vector<RegisterUses>& uses);

  const std::vector<Block>& blocks() const { return blocks_; }
  // Those of an instruction's registers that nothing reads afterwards.
  const std::vector<uint32_t>& dying_at(uint32_t position) const { return dying_[position]; }

 private:
  std::vector<Block> blocks_;
  std::vector<std::vector<uint32_t>> dying_;
};

}  // namespace softwarp::lower
