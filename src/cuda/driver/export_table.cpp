// Private interfaces: those that Softwarp's tools and libraries use, and advice for code that wants NVIDIA's.
#include <dlfcn.h>

#include <atomic>
#include <string>

#include "api.hpp"
#include "device/check_table.hpp"
#include "device/code/module.hpp"
#include "device/leniency.hpp"
#include "device/memory/registry.hpp"
#include "device/memory/veil.hpp"
#include "device/process.hpp"
#include "device/properties.hpp"
#include "device/uuid.hpp"
#include "device/work/library_work.hpp"
#include "support/tool_table.hpp"

using namespace softwarp::driver;

namespace {

// What to tell the user of code that asks for NVIDIA's private interfaces. Its compilers do, and carry on without.
std::string remedy_for(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  for (const char* compiler : {"libnvrtc", "libnvvm", "libnvJitLink", "libnvfatbin", "libffi", "_ctypes"}) {
    if (file.starts_with(compiler)) return "";
  }
  if (file.starts_with("libcudart")) {
    return fmt::format(
        "{} is NVIDIA's runtime, which works only with NVIDIA's driver. Start the program with `softwarp run`, which "
        "loads Softwarp's in its place.",
        path);
  }
  for (const char* library : {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusparse", "libcusolver",
                              "libcutensor", "libcufile", "libcupti", "libnccl", "libnpp", "libnvjpeg"}) {
    if (file.starts_with(library))
      return fmt::format(
          "{} works only with NVIDIA's driver, so its calls will fail. Use a build or an option of the program that "
          "does without it.",
          path);
  }
  return fmt::format(
      "{} holds NVIDIA's static runtime, which works only with NVIDIA's driver. Relink it with `-cudart shared` (in "
      "CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared), or build it under `softwarp run`.",
      path);
}

int give_assembly(void* function, std::array<unsigned, 3> block, std::string* text) {
  return answer(text, [&] {
    return Function::resolve(static_cast<CUfunction>(function))->kernel().assembly({block[0], block[1], block[2]});
  });
}

int submit_library_call(void* handle, softwarp::LibraryCall&& request) {
  const char* routine = request.routine;
  const auto submit = [&] {
    const auto stream = Stream::resolve(static_cast<CUstream>(handle));
    auto work = std::make_shared<LibraryWork>(std::move(request));
    if (!stream->capture()) work->require_reachable();  // a graph may allocate the operands
    stream->submit(std::move(work));
  };
  return call(submit, routine);
}

bool allows_host_access(const char* routine, std::string_view argument, const void* pointer) {
  const auto allocation = memory().find(address_of(pointer));
  if (!allocation || allocation->residence != Residence::Device) return true;
  const auto object = [&] {
    refuse(CUDA_ERROR_INVALID_VALUE, "{} is in device memory, but the host must reach it. NVIDIA's library would crash",
           argument);
  };
  return !is_vigilant() || call(object, routine) == CUDA_SUCCESS;
}

int give_ir_after(void* function, std::array<unsigned, 3> block, std::string_view pass, std::string* text) {
  return answer(text, [&] {
    return Function::resolve(static_cast<CUfunction>(function))
        ->kernel()
        .ir_after(pass, {block[0], block[1], block[2]});
  });
}

softwarp::LibraryDevice describe_device(int number) {
  softwarp::LibraryDevice found{device_name(), uuid_text(number), memory_capacity(), 0};
  for (CUdevice device = 0; is_initialized() && device < device_count(); ++device) {
    if (device_attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device) == number + 1)
      found.used_bytes = memory().used_bytes(device);
  }
  return found;
}

constexpr softwarp::ToolTable kToolTable = {give_assembly, give_ir_after};
constexpr softwarp::LibraryTable kLibraryTable = {submit_library_call, allows_host_access, describe_device};

// For host code that stands in for kernels, as PyTorch's host operators do: between the two calls, it may touch device
// memory even under --strict.
constexpr std::string_view kMemoryTableId = "softwarp-memory1";
constexpr void (*kMemoryTable[])() = {DeviceAccess::begin, DeviceAccess::end};

}  // namespace

CUresult cuGetExportTable(const void** table, const CUuuid* id) try {
  static std::atomic_flag has_advised;
  if (id && std::string_view(id->bytes, sizeof id->bytes) == softwarp::kToolTableId) {
    store_if_wanted(table, &kToolTable);
    return CUDA_SUCCESS;
  }
  if (id && std::string_view(id->bytes, sizeof id->bytes) == kMemoryTableId) {
    store_if_wanted(table, kMemoryTable);
    return CUDA_SUCCESS;
  }
  if (id && std::string_view(id->bytes, sizeof id->bytes) == softwarp::kLibraryTableId) {
    store_if_wanted(table, &kLibraryTable);
    return CUDA_SUCCESS;
  }
  if (id && std::string_view(id->bytes, sizeof id->bytes) == softwarp::kCheckTableId) {
    store_if_wanted(table, &check_table());
    return CUDA_SUCCESS;
  }
  store_if_wanted(table, nullptr);
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) && caller.dli_fname) {
    const std::string remedy = remedy_for(caller.dli_fname);
    if (!remedy.empty() && !has_advised.test_and_set()) softwarp::report(remedy);
  }
  return CUDA_ERROR_NOT_SUPPORTED;
} catch (const std::exception& error) {
  return result_of(error);
}
