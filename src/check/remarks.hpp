#pragma once

#include <optional>

#include "check/reporter.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// Makes findings of the routine Remark.
class Remarks {
 public:
  // Code often computes a NaN in lanes whose result it drops, so one counts only when its block stores the like.
  struct BlockState {
    struct Origin {
      bool is_nan;
      bool has_halves;  // the kernel has instructions on 16-bit floats
      Thread thread;
      uint32_t site;
    };
    std::optional<Origin> first;
    bool is_reported = false;
  };

  Remarks(const Subject& subject, Reporter& reporter) : subject_(subject), reporter_(reporter) {}

  void take(BlockState& block, const exec::Step& step);
  // Of global memory.
  void note_store(BlockState& block, const interp::MemoryAccess& access) {
    if (block.first && !block.is_reported) look_for_nan(block, access);
  }

 private:
  void report_matrix(const exec::Step& step, unsigned lane);
  void look_for_nan(BlockState& block, const interp::MemoryAccess& access);

  const Subject& subject_;
  Reporter& reporter_;
};

// Gives the routine Undefined as the first value of each register that arithmetic reads before any path can have
// written it. For a function as lowered.
void mark_undefined_registers(ir::Function& function);

}  // namespace softwarp::check
