#include <algorithm>
#include <vector>

#include "api.hpp"

using namespace softwarp::driver;

#define ENTRY(name, parameters) extern "C" __attribute__((visibility("default"))) CUresult name parameters;
#define PER_THREAD(name, varied, parameters, arguments)
#include "entry_points.inc"
#undef ENTRY
#undef PER_THREAD

namespace {

struct Symbol {
  std::string_view name;
  void* address;
};

struct Version {
  std::string_view base;
  int version;
  bool is_per_thread;
};

constexpr Version kVersions[] = {
#define VERSION(base, version, is_per_thread) {#base, version, is_per_thread},
#include "versions.inc"
#undef VERSION
};

// The symbols of one call, oldest first: cuCtxCreate, cuCtxCreate_v2 and so on.
std::vector<Symbol> symbols_of(std::string_view base, bool is_per_thread) {
#define ENTRY(name, parameters) {#name, reinterpret_cast<void*>(name)},
#define PER_THREAD(name, varied, parameters, arguments) ENTRY(name, )
  static const Symbol kSymbols[] = {
#include "entry_points.inc"
      ENTRY(cuProfilerInitialize, ) ENTRY(cuProfilerStart, ) ENTRY(cuProfilerStop, )};
#undef ENTRY
#undef PER_THREAD
  std::vector<Symbol> found;
  for (const Symbol& symbol : kSymbols) {
    if (!symbol.name.starts_with(base) || symbol.name.substr(0, symbol.name.find('_')) != base) continue;
    if ((symbol.name.find("_pt") != symbol.name.npos) == is_per_thread) found.push_back(symbol);
  }
  std::sort(found.begin(), found.end(), [](const Symbol& a, const Symbol& b) { return a.name < b.name; });
  return found;
}

// The headers list the versions of a call's signature, and the newest of them belongs to its newest symbol.
void* find_symbol(std::string_view base, int version, bool is_per_thread) {
  const std::vector<Symbol> symbols = symbols_of(base, is_per_thread);
  size_t too_new = 0;
  for (const Version& known : kVersions) {
    too_new += known.version > version && known.is_per_thread == is_per_thread && known.base == base;
  }
  return too_new < symbols.size() ? symbols[symbols.size() - 1 - too_new].address : nullptr;
}

}  // namespace

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) try {
  require(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  // Programs built with later headers of this release ask by those headers' version, and have a driver to match.
  if (version / 1000 > CUDA_VERSION / 1000)
    refuse(CUDA_ERROR_INVALID_VALUE, "the version {} is above the driver's, {}", version, CUDA_VERSION);
  *function = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? find_symbol(name, version, true) : nullptr;
  if (!*function) *function = find_symbol(name, version, false);
  store_if_wanted(status, *function                         ? CU_GET_PROC_ADDRESS_SUCCESS
                          : symbols_of(name, false).empty() ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                                                            : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  return CUDA_SUCCESS;
} catch (const std::exception& error) {
  return refusal(error, __func__);
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  const CUresult result = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return result == CUDA_SUCCESS && !*function ? CUDA_ERROR_NOT_FOUND : result;
}
