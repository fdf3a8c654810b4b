// Serves ATen's CUDA dispatch key with its CPU kernels, on the same memory. build.py compiles this against the user's
// PyTorch, and operators.py says which operators it serves.
#include <ATen/ops/copy_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "capture.hpp"
#include "refusals.hpp"

namespace softwarp {
namespace {

bool is_checking = false;

// The checker takes bytes that still hold its filler for unwritten, unless it saw them written. It sees copies.
void show_writes_to_checker(const IValue& value, const Stream& stream) {
  for_each_tensor(value, [&](const Tensor& tensor) {
    if (!tensor.has_storage() || tensor.is_nested() || !tensor.is_non_overlapping_and_dense() || tensor.numel() == 0)
      return;
    auto* start = static_cast<char*>(tensor.data_ptr());
    const std::vector<char> bytes(start, start + tensor.nbytes());
    stream.upload(start, bytes.data(), bytes.size());
  });
}

void run_now(const Operator& op, Stack& stack, c10::Device device, const at::PhiloxCudaState& random_state) {
  Stack written;
  for (size_t i = 0; is_checking && i < stack.size(); ++i) {
    if (is_written(op.handle.schema().arguments()[i])) written.push_back(stack[i]);
  }
  StandIns aliases(StandIns::Kind::Aliases, device);
  aliases.replace_arguments(op.handle.schema(), stack);
  const Stream stream(device);
  stream.synchronize();  // only now, since the end of a copy-on-write is a copy in the stream
  ReplayFailure::raise_if_any();
  const DeviceAccess access;
  {
    const SwitchedAllocator::OnDevice on_device;
    call_on_host(op, stack, random_state);
  }
  aliases.replace_results(stack);
  if (!is_checking || op.traits & kWritesPart) return;
  for (const IValue& value : written.empty() ? stack : written) show_writes_to_checker(value, stream);
}

// Replaces the arguments, which are all of the stack, with the results.
void serve(const Operator& op, Stack& stack) {
  const Placement placement(op, stack);
  // This CPU kernel is a loop that dispatches for each tensor, and so for each device.
  if (placement.stray && op.traits & kTakesLists) return call_cpu_kernel(op.handle, stack);
  refuse_stray(op, placement);
  if (op.traits & kNeedsFloats) refuse_integers(op, stack[0].toTensor());

  const c10::DeviceGuard guard(placement.device);
  const c10::Device device = guard.current_device();
  const BelowAutograd below_autograd;
  // ATen asks after each launch, which is how an extension's failed launch comes to light.
  check_cuda(cudaGetLastError());
  const auto random_state = op.generator_argument ? draw_state(stack[*op.generator_argument]) : at::PhiloxCudaState();
  if (Stream(device).is_capturing()) return capture(op, stack, device, random_state);
  run_now(op, stack, device, random_state);
}

// Between devices, PyTorch's own code copies through the runtime, in stream order, and converts through the dispatcher.
// Only between peers may it launch a kernel, so what needs one goes by way of the host.
void copy_between_devices(Stack& stack) {
  Tensor to = stack[0].toTensor();
  Tensor from = stack[1].toTensor();
  const bool is_memcpy = to.dtype() == from.dtype() && to.sizes() == from.sizes() && to.is_contiguous() &&
                         from.is_contiguous() && to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg();
  if (to.is_cuda() && from.is_cuda() && !is_memcpy) from = from.cpu();
  at::native::copy_(to, from, stack[2].toBool());
  ReplayFailure::raise_if_any();
  stack.resize(1);
}

class Kernel final : public c10::OperatorKernel {
 public:
  explicit Kernel(Operator op) : op_(std::move(op)) {}

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet, Stack* stack) const {
    const size_t count = op_.handle.schema().arguments().size();
    if (stack->size() == count) return call(*stack);
    // TorchScript's interpreter keeps values of its own beneath the arguments.
    Stack own = torch::jit::pop(*stack, count);
    call(own);
    stack->insert(stack->end(), own.begin(), own.end());
  }

 private:
  void call(Stack& stack) const {
    if (is_copy_ && stack[0].toTensor().device() != stack[1].toTensor().device()) return copy_between_devices(stack);
    serve(op_, stack);
  }

  const Operator op_;
  const bool is_copy_ = op_.handle.schema().name() == "aten::copy_";
};

void register_kernel(const std::string& name, c10::DispatchKey key, torch::CppFunction kernel) {
  struct Silence final : c10::WarningHandler {
    void process(const c10::Warning&) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard about_overriding(&silence);
  // Never destroyed, since that would take the kernel away.
  auto* library = new torch::Library(torch::Library::IMPL, name.substr(0, name.find(':')), key, __FILE__, __LINE__);
  library->impl(name.c_str(), std::move(kernel));
}

}  // namespace

#define SOFTWARP_EXPORT extern "C" [[gnu::visibility("default")]]

SOFTWARP_EXPORT void softwarp_start(bool checking) {
  is_checking = checking;
  DeviceAccess::find_table();
  c10::SetCPUAllocator(&SwitchedAllocator::instance(), /*priority=*/1);
  register_kernel("softwarp::seeded_bernoulli_", c10::DispatchKey::CPU,
                  torch::CppFunction::makeFromBoxedFunction<seeded_bernoulli>());
}

// Makes the CPU kernel of `target`.`overload` the CUDA kernel of `name`, which has the same arguments.
SOFTWARP_EXPORT void softwarp_serve(const char* name, const char* target, const char* overload, unsigned traits,
                                    uint64_t host_arguments) {
  Operator op = {c10::Dispatcher::singleton().findSchemaOrThrow(target, overload), traits, host_arguments};
  register_kernel(name, c10::DispatchKey::CUDA,
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(std::move(op))));
}

}  // namespace softwarp
