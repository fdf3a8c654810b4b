// One call of an operator's CPU kernel, now or at each replay of a graph.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include <atomic>

#include "cuda.hpp"
#include "random.hpp"
#include "widen.hpp"

namespace softwarp {

// As `Trait` in operators.py, which says what they mean.
enum Trait : unsigned { kWidens = 1, kNeedsFloats = 2, kTakesLists = 4, kWritesPart = 8 };

struct Operator {
  c10::OperatorHandle handle;
  unsigned traits;
  uint64_t host_arguments;  // a bit for each argument that may be on the CPU
  std::optional<int> generator_argument = handle.schema().argumentIndexWithName("generator");
};

// The kernels call other operators, which autograd and autocast must not see.
class BelowAutograd : c10::impl::ExcludeDispatchKeyGuard {
 public:
  BelowAutograd()
      : ExcludeDispatchKeyGuard(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset) {}
};

inline void call_on_host(const Operator& op, Stack& stack, const at::PhiloxCudaState& random_state) {
  if (op.generator_argument) stack[*op.generator_argument] = cpu_generator(random_state);
  if (op.traits & kWidens) {
    if (const auto type = common_16_bit_type(op.handle.schema(), stack)) return call_widened(op.handle, stack, *type);
  }
  call_cpu_kernel(op.handle, stack);
}

// A graph's node has no caller to raise an error in, so the next operator raises it, as it would a kernel's fault.
class ReplayFailure {
 public:
  static void record(std::string message) {
    const std::string* none = nullptr;
    auto owned = std::make_unique<const std::string>(std::move(message));
    if (first_.compare_exchange_strong(none, owned.get())) static_cast<void>(owned.release());
  }

  static void raise_if_any() {
    if (first_.load(std::memory_order_relaxed) == nullptr) return;
    const std::unique_ptr<const std::string> message(first_.exchange(nullptr));
    TORCH_CHECK(message == nullptr, *message);
  }

 private:
  static inline std::atomic<const std::string*> first_ = nullptr;
};

// The work of a host node. Its tensors are aliases that own no device memory, just as a kernel node holds addresses.
struct Replay {
  Operator op;
  Stack arguments;
  std::vector<Tensor> outputs;
  at::PhiloxCudaState random_state;

  void run() const noexcept try {
    // A thread that waits for the graph may run this, in whatever modes it has entered.
    const c10::impl::ForceDispatchKeyGuard no_modes(c10::default_included_set, c10::default_excluded_set);
    const BelowAutograd below_autograd;
    const DeviceAccess access;
    Stack stack = arguments;
    call_on_host(op, stack, random_state);
    size_t next = 0;
    for (const IValue& result : stack) {
      for_each_tensor(result, [&](const Tensor& tensor) {
        const Tensor& output = outputs.at(next++);
        TORCH_CHECK(output.sizes() == tensor.sizes(), "a result has the shape ", tensor.sizes(), ", but had ",
                    output.sizes(), " when it was captured");
        if (!output.is_same(tensor)) output.copy_(tensor);
      });
    }
  } catch (const std::exception& error) {
    const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
    ReplayFailure::record(c10::str(op.handle.schema().name(), " failed in a CUDA graph: ",
                                   from_torch != nullptr ? from_torch->what_without_backtrace() : error.what()));
  }
};

}  // namespace softwarp
