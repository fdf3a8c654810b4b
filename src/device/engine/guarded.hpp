// Holds kernels to the memory that they could reach on a GPU, though here any of the process's is at hand.
//
// Testing every access would cost too much. A copy of the kernel that does test them runs, in the interpreter, the
// launches whose arguments look wrong, and under --strict the first blocks of every kernel.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "device/engine/grid.hpp"
#include "exec/guard.hpp"

namespace softwarp::device {

class GuardedKernel final : exec::AccessGuard {
 public:
  // The unit, as ir::prepare leaves it, outlives this.
  GuardedKernel(const ir::Unit& unit, uint32_t parameter_bytes);

  // As run_grid(), with `usual` for the blocks that are not guarded.
  void run(const exec::Launch& launch, CodeChoice& usual, exec::Audience* audience);
  // For `check`, which tests each access itself, but knows nothing of devices' rights.
  void report_arguments(const exec::Launch& launch) const;

 private:
  class Choice;

  const exec::Code& code();
  bool has_suspect_argument(const exec::Launch& launch) const;
  void check(const exec::RoutineCall& call) const override;
  void object(const exec::RoutineCall& call, const std::string& what) const;

  const ir::Unit& unit_;
  const uint32_t parameter_bytes_;
  const std::vector<uint32_t> pointer_offsets_;  // of the arguments that addresses are made from
  std::once_flag translated_;
  std::unique_ptr<exec::Code> code_;
  std::atomic<int64_t> sampled_nanoseconds_ = 0;
  std::atomic<int64_t> suspect_nanoseconds_ = 0;
};

}  // namespace softwarp::device
