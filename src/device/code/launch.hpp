#pragma once

#include <memory>
#include <vector>

#include "device/code/module.hpp"
#include "device/work/stream.hpp"
#include "exec/launch.hpp"

namespace softwarp::device {

class Family;

struct LaunchRequest {
  exec::Dim3 grid;
  exec::Dim3 block;
  uint32_t shared_bytes = 0;
  void** arguments = nullptr;  // a pointer to each,
  void** extra = nullptr;      // or one buffer of all, described with CU_LAUNCH_PARAM_*
  bool is_cooperative = false;
  Hints hints;

  void set_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value);
};

// The format of .vf32 arithmetic, as the VF_* variables give it now.
exec::Precision read_precision();

class KernelLaunch final : public SimpleOperation {
 public:
  // The function is loaded. Refuses what a GPU would, with a message.
  KernelLaunch(std::shared_ptr<Function> function, LaunchRequest request);

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_KERNEL; }
  std::string describe() const override;
  void run(const ContextServices& services) const override;

  Function& function() const { return *function_; }
  // Without its arguments.
  const LaunchRequest& request() const { return request_; }
  const std::byte* arguments() const { return launch_.parameters; }

 private:
  void check_shape() const;
  void check_registers() const;
  void gather_arguments();

  std::shared_ptr<Function> function_;
  LaunchRequest request_;
  std::shared_ptr<const Symbols> symbols_;
  std::vector<std::byte> argument_storage_;
  exec::Launch launch_;
  std::shared_ptr<const Family> family_;
};

// `function` may be a library's kernel.
void launch(CUfunction function, LaunchRequest request, Stream& stream);

}  // namespace softwarp::device
