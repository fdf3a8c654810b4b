#include "device/code/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "device/code/clusters.hpp"
#include "device/code/nesting.hpp"
#include "device/context.hpp"
#include "device/graph/capture.hpp"
#include "device/leniency.hpp"
#include "device/properties.hpp"
#include "support/names.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

constexpr size_t kArgumentAlignment = 64;

std::string text_of(const exec::Dim3& size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

void read_variable(std::string_view entry, std::string_view name, int32_t lowest, int32_t highest, int32_t& value) {
  if (!entry.starts_with(name) || entry.size() <= name.size() + 1 || entry[name.size()] != '=') return;
  const std::string_view text = entry.substr(name.size() + 1);
  const auto [end, error] = std::from_chars(text.begin() + text.starts_with('+'), text.end(), value);
  if (error != std::errc() || end != text.end() || value < lowest || value > highest) {
    fail(Failure::InvalidInput, "{} is '{}', but must be a whole number from {} to {}", name, text, lowest, highest);
  }
}

Bytes find_argument_buffer(void** extra) {
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const size_t*>(extra[1]);
  }
  return {static_cast<const std::byte*>(buffer), buffer && size ? *size : 0};
}

}  // namespace

void LaunchRequest::set_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value) {
  require(id >= 0 && id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
  if (id == CU_LAUNCH_ATTRIBUTE_IGNORE) return;
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) is_cooperative = value.cooperative;
  if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && value.deviceUpdatableKernelNode.deviceUpdatable) {
    fail(Failure::Unsupported, "kernels cannot update graphs");
  }
  hints[id] = value;
}

exec::Precision read_precision() {
  constexpr exec::Precision kWidest;
  exec::Precision precision = settings().precision.value_or(kWidest);
  // One pass instead of three calls of getenv, since this is part of every launch.
  for (char** entry = environ; entry && *entry; ++entry) {
    if ((*entry)[0] != 'V' || (*entry)[1] != 'F') continue;
    read_variable(*entry, "VF_SIGNIFICAND", 2, kWidest.significand, precision.significand);
    read_variable(*entry, "VF_EXPONENT_MIN", kWidest.exponent_min, kWidest.exponent_max, precision.exponent_min);
    read_variable(*entry, "VF_EXPONENT_MAX", kWidest.exponent_min, kWidest.exponent_max, precision.exponent_max);
  }
  if (const int least = precision.exponent_min + precision.significand - 1; precision.exponent_max < least) {
    fail(Failure::InvalidInput,
         "VF_EXPONENT_MAX is {}, but must be at least {} for {} bits and a VF_EXPONENT_MIN of {}",
         precision.exponent_max, least, precision.significand, precision.exponent_min);
  }
  return precision;
}

KernelLaunch::KernelLaunch(std::shared_ptr<Function> function, LaunchRequest request)
    : function_(std::move(function)), request_(std::move(request)), symbols_(function_->module().symbols()) {
  // A block of one thread asks for the size that the kernel requires.
  if (request_.block.volume() == 1) request_.block = required_block(function_->info()).value_or(request_.block);
  check_shape();
  check_registers();
  gather_arguments();
  const Context& context = *function_->module().context();
  const std::optional<exec::Dim3> cluster = launched_cluster(*function_, request_);
  launch_.cluster = cluster.value_or(exec::Dim3{});
  launch_.is_explicit_cluster = cluster.has_value();
  launch_.grid = launched_grid(*function_, request_);
  launch_.block = request_.block;
  launch_.dynamic_shared_bytes = request_.shared_bytes;
  launch_.stack_bytes = function_->demands().stack_bytes(context.stack_bytes());
  launch_.processor_count = processor_count();
  launch_.symbols = symbols_->addresses.data();
  launch_.constant_bank = function_->module().constant_bank();
  launch_.precision = read_precision();
  launch_.services = context.services().get();
  family_ = Family::of(function_->module());
}

void KernelLaunch::check_shape() const {
  const lower::KernelInfo& info = function_->info();
  const exec::Dim3& grid = request_.grid;
  const exec::Dim3& block = request_.block;
  const auto reject = [&](const std::string& reason, CUresult result = CUDA_ERROR_INVALID_VALUE) {
    refuse(result, "cannot launch {} with grid {} and block {}: {}", short_name(info.name), text_of(grid),
           text_of(block), reason);
  };
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0) reject("a size is zero");
  if (grid.x > kMaxGridWidth || std::max(grid.y, grid.z) > kMaxGridHeight) {
    reject("the largest grid is " + text_of({kMaxGridWidth, kMaxGridHeight, kMaxGridHeight}));
  }
  if (std::max(block.x, block.y) > kMaxBlockThreads || block.z > kMaxBlockDepth || block.volume() > kMaxBlockThreads) {
    reject(fmt::format("a block has at most {} threads, and {} in z", kMaxBlockThreads, kMaxBlockDepth));
  }
  if (const auto required = required_block(info); required && block != *required) {
    reject("its .reqntid requires the block " + text_of(*required));
  }
  if (block.volume() > function_->max_threads()) {
    reject(fmt::format("its launch bounds allow {} threads in a block", function_->max_threads()));
  }
  if (request_.shared_bytes > function_->max_dynamic_shared_bytes()) {
    reject(
        fmt::format("{} bytes of dynamic shared memory are more than its limit of {}, which the function attribute "
                    "MAX_DYNAMIC_SHARED_SIZE_BYTES sets",
                    request_.shared_bytes, function_->max_dynamic_shared_bytes()));
  }
  if (request_.is_cooperative) {
    const uint32_t resident =
        processor_count() * function_->resident_blocks_but_for_registers(block.volume(), request_.shared_bytes);
    if (grid.volume() > resident) {
      reject(fmt::format("a cooperative launch has room for {} such blocks", resident),
             CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    }
  }
}

void KernelLaunch::check_registers() const {
  const Demands& demands = function_->demands();
  const uint64_t threads = request_.block.volume();
  const auto name = [&] { return short_name(function_->info().name); };
  if (threads > demands.threads_in_registers()) {
    const std::string why = fmt::format(
        "{} has {}{} registers for each thread, so a block of it has at most {} threads, not {}", name(),
        demands.knows_registers ? "" : "at least ", demands.registers, demands.threads_in_registers(), threads);
    if (demands.knows_registers) throw Refusal(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, why);
    tolerate(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "by an estimate, {}", why);
  }
  if (!request_.is_cooperative) return;
  // Only a lapse, since a GPU has more multiprocessors.
  const uint32_t resident = processor_count() * function_->resident_blocks(threads, request_.shared_bytes);
  if (request_.grid.volume() > resident) {
    tolerate(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
             "with {} registers for each thread, a cooperative launch of {} has room for {} blocks on {} "
             "multiprocessors, not for {}",
             demands.registers, name(), resident, processor_count(), request_.grid.volume());
  }
}

void KernelLaunch::gather_arguments() {
  const lower::KernelInfo& info = function_->info();
  void** const arguments = std::exchange(request_.arguments, nullptr);
  void** const extra = std::exchange(request_.extra, nullptr);
  argument_storage_.resize(info.parameter_bytes + 2 * kArgumentAlignment);
  std::byte* packed = pointer_to(round_up(address_of(argument_storage_.data()), kArgumentAlignment));
  launch_.parameters = packed;
  if (info.parameters.empty()) return;

  if (!arguments == !extra) {
    refuse(CUDA_ERROR_INVALID_VALUE, "{} takes {} arguments, which must be in either kernelParams or extra", info.name,
           info.parameters.size());
  }
  if (extra) {
    const Bytes buffer = find_argument_buffer(extra);
    if (buffer.empty())
      refuse(CUDA_ERROR_INVALID_VALUE, "{} takes arguments, but extra has no buffer with a size", info.name);
    if (buffer.size() > info.parameter_bytes) {
      refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "{} takes {} bytes of arguments, but was given {}", info.name,
             info.parameter_bytes, buffer.size());
    }
    std::copy(buffer.begin(), buffer.end(), packed);
    return;
  }
  for (size_t i = 0; i < info.parameters.size(); ++i) {
    if (!arguments[i]) refuse(CUDA_ERROR_INVALID_VALUE, "the pointer to argument {} of {} is null", i, info.name);
    std::memcpy(packed + info.parameters[i].offset, arguments[i], info.parameters[i].bytes);
  }
}

std::string KernelLaunch::describe() const {
  return fmt::format("{}\\ngrid {}, block {}", function_->info().name, text_of(request_.grid), text_of(request_.block));
}

void KernelLaunch::run(const ContextServices&) const {
  constexpr uint64_t kWorkspaceBytes = 64;

  exec::Launch launch = launch_;
  launch.grid_id = new_grid_id();
  std::optional<OwnedMemory> workspace;
  if (request_.is_cooperative) {
    launch.grid_workspace = workspace.emplace(Allocation{kWorkspaceBytes, MemoryKind::Descriptor}).address();
    std::memset(pointer_to(launch.grid_workspace), 0, kWorkspaceBytes);
  }
  if (family_) return family_->run(function_->kernel(), launch);
  function_->kernel().run(launch);
}

void launch(CUfunction handle, LaunchRequest request, Stream& stream) try {
  auto function = Function::resolve(handle, stream.context());
  require(function->module().context() == stream.context(), CUDA_ERROR_INVALID_HANDLE);
  if (function->demands().uses_heap) stream.context()->services()->uses_heap = true;
  if (function->demands().uses_printf) stream.context()->services()->uses_printf = true;
  if (stream.capture())
    request.hints.emplace(CU_LAUNCH_ATTRIBUTE_PRIORITY, CUlaunchAttributeValue{.priority = stream.priority()});
  require_cluster_size(*function, request);
  stream.submit(std::make_shared<KernelLaunch>(std::move(function), std::move(request)));
} catch (const Error&) {
  if (stream.capture()) stream.capture()->spoil();
  throw;
}

}  // namespace softwarp::device
