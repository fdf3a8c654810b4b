// NVML's questions about the system, devices and memory. It leaves CUDA uninitialised, so that a process may ask and
// then fork.
#include <fmt/core.h>
#include <nvml.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <utility>

#include "arity.inc"
#include "shim/work.hpp"
#include "support/settings.hpp"

using namespace softwarp;
using namespace softwarp::shim;

const Statuses softwarp::shim::kStatuses = {NVML_ERROR_UNINITIALIZED, NVML_ERROR_INVALID_ARGUMENT,
                                            NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_UNKNOWN,
                                            NVML_ERROR_MEMORY,        NVML_ERROR_UNKNOWN};

namespace {

// Programs check this against the least that their CUDA needs.
constexpr std::string_view kDriverVersion = "580.65.06";

std::atomic<int> users = 0;

void initialize(unsigned = 0) {
  settings();
  ++users;
}

void require_initialized() {
  if (users <= 0) refuse(NVML_ERROR_UNINITIALIZED);
}

void shut_down() {
  require_initialized();
  --users;
}

unsigned device_count() {
  require_initialized();
  return settings().devices;
}

// A handle is the device's bus, which is its number and 1.
nvmlDevice_t handle_of(unsigned number) {
  if (number >= device_count()) refuse(NVML_ERROR_INVALID_ARGUMENT);
  return reinterpret_cast<nvmlDevice_t>(uintptr_t{number} + 1);
}

unsigned number_of(nvmlDevice_t device) {
  const uintptr_t number = reinterpret_cast<uintptr_t>(device) - 1;
  if (number >= device_count()) refuse(NVML_ERROR_INVALID_ARGUMENT);
  return number;
}

LibraryDevice describe(nvmlDevice_t device) { return library_table().describe_device(number_of(device)); }

void give_text(std::string_view text, char* buffer, unsigned capacity) {
  require_initialized();
  require_on_host(buffer, "the buffer");
  if (text.size() >= capacity) refuse(NVML_ERROR_INSUFFICIENT_SIZE);
  buffer[text.copy(buffer, capacity)] = '\0';
}

void get_driver_version(char* buffer, unsigned capacity) { give_text(kDriverVersion, buffer, capacity); }
void get_own_version(char* buffer, unsigned capacity) {
  give_text(fmt::format("{}.{}", NVML_API_VERSION, kDriverVersion), buffer, capacity);
}
void get_cuda_version(int* version) { check(cuDriverGetVersion(&on_host(version))); }
void get_count(unsigned* count) { on_host(count) = device_count(); }
void get_by_index(unsigned number, nvmlDevice_t* device) { on_host(device) = handle_of(number); }
void get_index(nvmlDevice_t device, unsigned* number) { on_host(number) = number_of(device); }
void get_name(nvmlDevice_t device, char* buffer, unsigned capacity) {
  give_text(describe(device).name, buffer, capacity);
}
void get_uuid(nvmlDevice_t device, char* buffer, unsigned capacity) {
  give_text(describe(device).uuid, buffer, capacity);
}

void get_by_uuid(const char* uuid, nvmlDevice_t* device) {
  require_on_host(uuid, "uuid");
  for (unsigned number = 0; number < device_count(); ++number) {
    if (describe(handle_of(number)).uuid == uuid) return get_by_index(number, device);
  }
  refuse(NVML_ERROR_NOT_FOUND);
}

void get_by_bus(const char* text, nvmlDevice_t* device) {
  require_on_host(text, "pciBusId");
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned slot = 0;
  require(std::sscanf(text, "%x:%x:%x", &domain, &bus, &slot) == 3, "pciBusId");
  if (domain != 0 || slot != 0 || bus - 1 >= device_count()) refuse(NVML_ERROR_NOT_FOUND);
  get_by_index(bus - 1, device);
}

// The first version of the structure ends before the longer text.
template <bool has_long_text>
void get_pci(nvmlDevice_t device, nvmlPciInfo_t* result) {
  nvmlPciInfo_t& pci = on_host(result);
  pci.bus = number_of(device) + 1;
  pci.domain = pci.device = pci.pciDeviceId = pci.pciSubSystemId = 0;
  give_text(fmt::format("0000:{:02X}:00.0", pci.bus), pci.busIdLegacy, sizeof pci.busIdLegacy);
  if (has_long_text) give_text(fmt::format("00000000:{:02X}:00.0", pci.bus), pci.busId, sizeof pci.busId);
}

template <typename Memory>
void get_memory(nvmlDevice_t device, Memory* result) {
  const LibraryDevice found = describe(device);
  Memory& memory = on_host(result);
  if constexpr (requires { memory.version; }) {
    if (memory.version != nvmlMemory_v2) refuse(NVML_ERROR_FUNCTION_NOT_FOUND);
    memory.reserved = 0;
  }
  memory.total = found.total_bytes;
  memory.used = found.used_bytes;
  memory.free = found.total_bytes - found.used_bytes;
}

void get_capability(nvmlDevice_t device, int* major, int* minor) {
  number_of(device);
  on_host(major) = settings().arch / 10;
  on_host(minor) = settings().arch % 10;
}

void get_architecture(nvmlDevice_t device, nvmlDeviceArchitecture_t* result) {
  constexpr std::pair<unsigned, nvmlDeviceArchitecture_t> kFirstOfEach[] = {
      {0, NVML_DEVICE_ARCH_MAXWELL}, {60, NVML_DEVICE_ARCH_PASCAL},    {70, NVML_DEVICE_ARCH_VOLTA},
      {75, NVML_DEVICE_ARCH_TURING}, {80, NVML_DEVICE_ARCH_AMPERE},    {89, NVML_DEVICE_ARCH_ADA},
      {90, NVML_DEVICE_ARCH_HOPPER}, {100, NVML_DEVICE_ARCH_BLACKWELL}};
  number_of(device);
  for (const auto& [first, architecture] : kFirstOfEach) {
    if (settings().arch >= first) on_host(result) = architecture;
  }
}

// Only this process's use of a device is known.
void get_processes(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* processes) {
  const uint64_t bytes = describe(device).used_bytes;
  const unsigned capacity = std::exchange(on_host(count), bytes > 0 ? 1 : 0);
  if (capacity < *count) refuse(NVML_ERROR_INSUFFICIENT_SIZE);
  if (bytes > 0) on_host(processes) = {unsigned(getpid()), bytes, UINT32_MAX, UINT32_MAX};
}

template <int value, typename T>
void get_constant(nvmlDevice_t device, T* result) {
  number_of(device);
  on_host(result) = static_cast<T>(value);
}

// Many GPUs lack these sensors and features too, so programs expect the refusal, and it needs no message.
void lacks(nvmlDevice_t device, auto...) {
  number_of(device);
  refuse(NVML_ERROR_NOT_SUPPORTED);
}

}  // namespace

// Programs compare these texts, so they are NVML's own.
const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_MEMORY: return "Insufficient Memory";
    case NVML_ERROR_FUNCTION_NOT_FOUND: return "Function Not Found";
    default: return "Unknown Error";
  }
}

// For the calls that have a second version with the same meaning.
#define TWO_ENTRIES(name, function) \
  ENTRY(name, function)             \
  ENTRY(name##_v2, function)
TWO_ENTRIES(nvmlInit, initialize)
ENTRY(nvmlInitWithFlags, initialize)
ENTRY(nvmlShutdown, shut_down)
ENTRY(nvmlSystemGetDriverVersion, get_driver_version)
ENTRY(nvmlSystemGetNVMLVersion, get_own_version)
TWO_ENTRIES(nvmlSystemGetCudaDriverVersion, get_cuda_version)
TWO_ENTRIES(nvmlDeviceGetCount, get_count)
TWO_ENTRIES(nvmlDeviceGetHandleByIndex, get_by_index)
TWO_ENTRIES(nvmlDeviceGetHandleByPciBusId, get_by_bus)
ENTRY(nvmlDeviceGetHandleByUUID, get_by_uuid)
ENTRY(nvmlDeviceGetIndex, get_index)
ENTRY(nvmlDeviceGetMinorNumber, get_index)
ENTRY(nvmlDeviceGetName, get_name)
ENTRY(nvmlDeviceGetUUID, get_uuid)
TWO_ENTRIES(nvmlDeviceGetPciInfo, get_pci<false>)
ENTRY(nvmlDeviceGetPciInfo_v3, get_pci<true>)
TWO_ENTRIES(nvmlDeviceGetMemoryInfo, get_memory)
ENTRY(nvmlDeviceGetCudaComputeCapability, get_capability)
ENTRY(nvmlDeviceGetArchitecture, get_architecture)
ENTRY(nvmlDeviceGetComputeRunningProcesses_v3, get_processes)
ENTRY(nvmlDeviceGetComputeMode, get_constant<NVML_COMPUTEMODE_DEFAULT>)
ENTRY(nvmlDeviceGetBrand, get_constant<NVML_BRAND_UNKNOWN>)
ENTRY(nvmlDeviceIsMigDeviceHandle, get_constant<0>)
ENTRY(nvmlDeviceGetMultiGpuBoard, get_constant<0>)
ENTRY(nvmlDeviceGetUtilizationRates, lacks)
ENTRY(nvmlDeviceGetTemperature, lacks)
ENTRY(nvmlDeviceGetFanSpeed, lacks)
ENTRY(nvmlDeviceGetPowerUsage, lacks)
ENTRY(nvmlDeviceGetEnforcedPowerLimit, lacks)
ENTRY(nvmlDeviceGetPowerManagementLimit, lacks)
ENTRY(nvmlDeviceGetClockInfo, lacks)
ENTRY(nvmlDeviceGetMaxClockInfo, lacks)
ENTRY(nvmlDeviceGetMigMode, lacks)
ENTRY(nvmlDeviceGetNvLinkState, lacks)
