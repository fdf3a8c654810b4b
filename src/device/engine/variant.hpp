// The choice of engine.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "device/engine/compile_queue.hpp"
#include "device/engine/grid.hpp"
#include "jit/compiler.hpp"

namespace softwarp::device {

// A kernel after the shared passes, and the interpreter's code for it, which suits every launch.
class PreparedKernel {
 public:
  explicit PreparedKernel(ir::Unit unit);

  const ir::Unit& unit() const { return unit_; }
  const ir::Function& function() const { return unit_.functions[0]; }
  size_t instructions() const { return instructions_; }
  bool has_loops() const { return has_loops_; }
  bool reads_precision() const { return reads_precision_; }
  const exec::Code& interpreted();

 private:
  ir::Unit unit_;
  size_t instructions_ = 0;
  bool has_loops_ = false;
  bool reads_precision_ = false;
  std::once_flag translated_;
  std::unique_ptr<exec::Code> interpreted_;
};

// A kernel for the launches that can share compiled code. Under the auto engine it is interpreted until the time spent
// and foreseen would pay for compiling it, which then goes on in the background. A large one is compiled twice.
class Variant final : public CodeChoice, public CompileTask, public std::enable_shared_from_this<Variant> {
 public:
  Variant(std::shared_ptr<PreparedKernel> kernel, const jit::Specialization& specialization)
      : kernel_(std::move(kernel)), specialization_(specialization) {}

  const jit::Specialization& specialization() const { return specialization_; }

  // Call before each launch. Under the jit and quick engines, this compiles or throws.
  void get_ready(const exec::Launch& launch);

  // Null until it is.
  const exec::Code* compiled() const { return compiled_; }
  const exec::Code& current() override;
  void account(const exec::Code& code, std::chrono::nanoseconds time, uint64_t blocks, uint64_t left) override;
  void note_unusual_wait(const exec::WaitPoint& point) override;
  void compile_in_background() noexcept override;
  std::chrono::nanoseconds worth() const override;

 private:
  jit::Tier next_tier() const;
  void adopt(std::unique_ptr<exec::Code> code, jit::Tier tier);
  void consult_cache();
  void compile();
  void report_failure(const std::exception& error) const;

  std::shared_ptr<PreparedKernel> kernel_;
  jit::Specialization specialization_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<exec::Code>> owned_;  // blocks may still be running an earlier tier
  std::atomic<const exec::Code*> compiled_ = nullptr;
  std::atomic<int64_t> spent_nanoseconds_ = 0;  // before the last tier
  std::atomic<bool> has_last_tier_ = false;
  std::atomic<bool> has_consulted_cache_ = false;
  std::atomic<bool> is_queued_ = false;
  std::atomic<bool> has_told_of_wait_ = false;
};

}  // namespace softwarp::device
