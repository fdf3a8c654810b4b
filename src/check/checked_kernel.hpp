#pragma once

#include <functional>

#include "check/screen.hpp"

namespace softwarp::check {

// Call on a unit as lowered for observers, before ir::prepare.
void annotate(ir::Unit& unit);

// Checks the launches of one kernel. Safe to use from many threads.
class CheckedKernel {
 public:
  // How the device runs one launch.
  struct Runner {
    const DeviceMemory& memory;
    std::vector<Region> globals;
    std::vector<Region> constants;
    // The kernel without probes. Null under --fast, where every block runs the one that has them.
    const exec::Code* interpreted = nullptr;
    // If given, yields the kernel with probes once it has been compiled.
    std::function<const exec::Code*()> compiled;
    std::function<void(const exec::Launch&, exec::Audience&)> run_grid;
    Listener listener;
  };

  CheckedKernel(std::shared_ptr<const ir::Unit> unit, uint32_t parameter_bytes);

  // The kernel with probes, made at the first call. Null if it can only be interpreted.
  const Probed* probed();
  // Publishes the findings, even if the launch throws.
  void run(const exec::Launch& launch, Runner runner);

 private:
  std::shared_ptr<const ir::Unit> unit_;
  uint32_t parameter_bytes_;
  Survey survey_;
  std::once_flag has_probed_;
  std::optional<Probed> probed_;
  Patterns patterns_;
};

}  // namespace softwarp::check
