// What a CUDA kernel refuses and its CPU kernel would accept.
#pragma once

#include "call.hpp"

namespace softwarp {

// Where a call's tensors are.
struct Placement {
  c10::Device device = {c10::kCUDA, -1};
  std::optional<c10::Device> stray;  // of a tensor that should have been on `device`

  Placement(const Operator& op, const Stack& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].isDevice() && arguments[i].toDevice().is_cuda() && !device.has_index())
        device = arguments[i].toDevice();
      for_each_tensor(arguments[i], [&](const Tensor& tensor) {
        if (tensor.is_cuda()) {
          if (!device.has_index()) device = tensor.device();
          if (tensor.device() != device) stray = tensor.device();
          return;
        }
        const bool is_scalar = tensor.dim() == 0 && !is_written(op.handle.schema().arguments()[i]);
        const bool is_allowed = (is_scalar && !(op.traits & kTakesLists)) || (op.host_arguments >> i & 1) != 0;
        if (!tensor.is_cpu() || !is_allowed) stray = tensor.device();
      });
    }
  }
};

inline void refuse_stray(const Operator& op, const Placement& placement) {
  TORCH_CHECK(!placement.stray, "Expected all tensors to be on the same device, but found at least two devices, ",
              placement.device, " and ", *placement.stray, "! (when calling ", op.handle.schema().name(), ")");
}

inline void refuse_integers(const Operator& op, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point() || tensor.is_complex() || tensor.numel() == 0, "\"",
                              op.handle.schema().name(), "\" not implemented for '", tensor.scalar_type(), "' on CUDA");
}

}  // namespace softwarp
