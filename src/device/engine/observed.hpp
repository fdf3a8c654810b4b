#pragma once

#include "check/checked_kernel.hpp"
#include "debug/inspector.hpp"
#include "device/engine/variant.hpp"
#include "lower/program.hpp"

namespace softwarp::device {

// A kernel as `softwarp check` and `softwarp profile` run it: interpreted with every access and instruction in view, or
// compiled with probes.
class ObservedKernel {
 public:
  static bool is_wanted(const lower::KernelInfo& kernel);

  ObservedKernel(const lower::Program& program, size_t index, lower::Options options);
  void run(const exec::Launch& launch);
  // Interpreted, and checked too if the checker is on.
  void run_inspected(const exec::Launch& launch, debug::Inspector& inspector, check::Listener listener);

  const ir::Unit& unit() const { return prepared_->unit(); }
  const exec::Code& interpreted() { return prepared_->interpreted(); }

 private:
  check::CheckedKernel::Runner runner_for(const exec::Launch& launch) const;
  // The kernel with probes, ready for this launch. Null if the launch is better interpreted without.
  Variant* probed_variant(const exec::Launch& launch);
  void check(const exec::Launch& launch);

  const lower::Program& program_;
  size_t index_;
  std::shared_ptr<PreparedKernel> prepared_;
  std::optional<check::CheckedKernel> checked_;
  std::mutex mutex_;
  std::shared_ptr<PreparedKernel> probed_;
  std::vector<std::shared_ptr<Variant>> variants_;
};

}  // namespace softwarp::device
