#pragma once

#include "device/engine/variant.hpp"
#include "lower/program.hpp"

namespace softwarp::device {

// A kernel as `softwarp check` and `softwarp profile` run it: interpreted, with every access and instruction in view.
class ObservedKernel final : CodeChoice {
 public:
  static bool is_wanted(const lower::KernelInfo& kernel);

  ObservedKernel(const lower::Program& program, size_t index, lower::Options options);
  void run(const exec::Launch& launch);

 private:
  const exec::Code& current() override { return prepared_.interpreted(); }
  void account(const exec::Code&, std::chrono::nanoseconds, uint64_t, uint64_t) override {}

  const lower::Program& program_;
  size_t index_;
  PreparedKernel prepared_;
};

}  // namespace softwarp::device
