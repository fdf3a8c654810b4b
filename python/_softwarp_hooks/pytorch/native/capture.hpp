// During a graph's capture nothing may run, so an operator allocates its results and leaves a host node to fill them.
#pragma once

#include "call.hpp"
#include "stand_ins.hpp"

namespace softwarp {

inline Stack results_from(StandIns::Kind kind, const Operator& op, Stack stack, c10::Device device) {
  StandIns stand_ins(kind, device);
  stand_ins.replace_arguments(op.handle.schema(), stack);
  if (kind == StandIns::Kind::Meta) {
    if (op.generator_argument) stack[*op.generator_argument] = IValue();
    op.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &stack);
  } else {
    call_on_host(op, stack, {});
  }
  stand_ins.replace_results(stack);
  return stack;
}

// A rehearsal on zeros gives just the shapes, strides and types that replays will. Meta kernels may differ from it, so
// they serve only where zeros will not do, as for a divisor.
inline Stack allocate_results(const Operator& op, const Stack& arguments, c10::Device device) {
  if (op.handle.schema().returns().empty()) return {};
  const bool may_depend_on_data =
      op.handle.hasTag(at::Tag::dynamic_output_shape) || op.handle.hasTag(at::Tag::data_dependent_output);
  if (may_depend_on_data) {
    try {
      return results_from(StandIns::Kind::Meta, op, arguments, device);
    } catch (const std::exception&) {
      Stream(device).synchronize();  // as the CUDA kernel would, which ends the capture with CUDA's error
      throw;
    }
  }
  try {
    return results_from(StandIns::Kind::Zeros, op, arguments, device);
  } catch (const c10::Error&) {
    return results_from(StandIns::Kind::Meta, op, arguments, device);
  }
}

// Replaces the arguments on the stack with the results.
inline void capture(const Operator& op, Stack& stack, c10::Device device, const at::PhiloxCudaState& random_state) {
  Stack results = allocate_results(op, stack, device);
  // A kernel would get a CPU scalar by value.
  for (IValue& argument : stack) {
    replace_tensors(argument, [](const Tensor& tensor) {
      return tensor.is_cuda() || tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
    });
  }
  StandIns aliases(StandIns::Kind::Aliases, device);
  aliases.replace_arguments(op.handle.schema(), stack);
  std::vector<Tensor> outputs;
  for (const IValue& result : results)
    for_each_tensor(result, [&](const Tensor& tensor) { outputs.push_back(aliases.stand_in(tensor, true)); });
  Stream(device).capture(std::make_unique<Replay>(Replay{op, std::move(stack), std::move(outputs), random_state}));
  stack = std::move(results);
}

}  // namespace softwarp
