#pragma once

#include <functional>

#include "debug/inspector.hpp"
#include "device/engine/observed.hpp"

namespace softwarp::device {

// A kernel under `softwarp debug`. A launch in which the debugger has nothing to stop at runs as it always does.
class DebuggedKernel {
 public:
  using RunPlainly = std::function<void(exec::Audience*)>;

  // `plain` is the kernel as it runs then.
  DebuggedKernel(const lower::Program& program, size_t index, lower::Options options, const ir::Unit& plain);
  void run(const exec::Launch& launch, const RunPlainly& run_plainly);

 private:
  bool needs_inspector(const debug::Orders& orders);
  ObservedKernel& observed();
  void inspect(debug::Agent& agent, const exec::Launch& launch, const debug::Event& launched, debug::Orders orders,
               const std::optional<debug::Inspector::Replay>& replay);

  const lower::Program& program_;
  const size_t index_;
  const lower::Options options_;
  const ir::Unit& plain_;
  bool has_brkpt_ = false;
  lower::DebugSymbols symbols_;
  std::once_flag has_lowered_;
  std::optional<ObservedKernel> observed_;
};

}  // namespace softwarp::device
