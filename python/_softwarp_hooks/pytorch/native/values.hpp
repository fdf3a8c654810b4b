// The tensors among an operator's boxed arguments and results.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace softwarp {

using at::Tensor;
using c10::IValue;
using torch::jit::Stack;

inline bool is_list_of_tensors(const IValue& value) { return value.isTensorList() || value.isOptionalTensorList(); }

template <typename Visit>
void for_each_tensor(const IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    for (const IValue& element : value.toListRef()) for_each_tensor(element, visit);
  }
}

// A list is replaced by a new one, since the caller shares it.
template <typename Replace>
void replace_tensors(IValue& value, const Replace& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    c10::impl::GenericList replaced(value.toList().elementType());
    for (IValue element : value.toListRef()) {
      replace_tensors(element, replace);
      replaced.push_back(std::move(element));
    }
    value = std::move(replaced);
  }
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline void call_cpu_kernel(const c10::OperatorHandle& op, Stack& stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

}  // namespace softwarp
