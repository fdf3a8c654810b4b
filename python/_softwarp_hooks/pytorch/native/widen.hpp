// Runs a CPU kernel in 32 bits for 16-bit floats, and rounds its results once, as the CUDA kernel does.
#pragma once

#include "values.hpp"

namespace softwarp {

inline bool is_16_bit(c10::ScalarType type) {
  return type == c10::kHalf || type == c10::kBFloat16 || type == c10::kComplexHalf;
}

// The 16-bit type that all the floats of a call have. Mixed types are left for the kernel to promote or refuse.
inline std::optional<c10::ScalarType> common_16_bit_type(const c10::FunctionSchema& schema, const Stack& arguments) {
  std::optional<c10::ScalarType> common;
  bool is_mixed = false;
  const auto add = [&](c10::ScalarType type) {
    type = c10::toRealValueType(type);
    is_mixed |= common.has_value() && type != *common;
    common = type;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (schema.arguments()[i].name() == "dtype" && !arguments[i].isNone()) add(arguments[i].toScalarType());
    for_each_tensor(arguments[i], [&](const Tensor& tensor) {
      const bool is_float = tensor.is_floating_point() || tensor.is_complex();
      if (is_float && !tensor.unsafeGetTensorImpl()->is_wrapped_number()) add(tensor.scalar_type());
    });
  }
  return common && !is_mixed && is_16_bit(*common) ? common : std::nullopt;
}

inline void call_widened(const c10::OperatorHandle& op, Stack& stack, c10::ScalarType narrow_type) {
  struct Written {
    Tensor narrow;
    Tensor wide;
  };
  std::vector<Written> written;
  for (size_t i = 0; i < stack.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    if (argument.name() == "dtype" && !stack[i].isNone()) stack[i] = c10::kFloat;
    replace_tensors(stack[i], [&](const Tensor& tensor) {
      if (!is_16_bit(tensor.scalar_type())) return tensor;
      Tensor wide = tensor.to(tensor.is_complex() ? c10::kComplexFloat : c10::kFloat);
      if (is_written(argument)) written.push_back({tensor, wide});
      return wide;
    });
  }
  call_cpu_kernel(op, stack);
  for (const auto& [narrow, wide] : written) {
    if (narrow.sizes() != wide.sizes()) narrow.resize_(wide.sizes());
    narrow.copy_(wide);
  }
  for (IValue& result : stack) {
    replace_tensors(result, [&](const Tensor& tensor) {
      for (const auto& [narrow, wide] : written) {
        if (wide.is_same(tensor)) return narrow;
      }
      if (tensor.scalar_type() == c10::kComplexFloat) return tensor.to(c10::kComplexHalf);
      return tensor.scalar_type() == c10::kFloat ? tensor.to(narrow_type) : tensor;
    });
  }
}

}  // namespace softwarp
