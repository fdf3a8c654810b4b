#include "registry.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_map>
#include <vector>

namespace softwarp::runtime {
namespace {

struct ManagedVariable {
  void** pointer;  // through which host code reaches it
  const char* name;
};

struct Module {
  const void* wrapper;  // first, because compilers take the handle for a pointer to it
  CUlibrary library = nullptr;
  CUresult failure = CUDA_SUCCESS;  // remembered, so that the driver explains it once
  std::vector<const void*> addresses;
  std::vector<ManagedVariable> managed;
};

struct Symbol {
  enum class Kind : uint8_t { Kernel, Variable, Managed };
  Kind kind;
  Module* module;
  const char* name;
  CUkernel kernel = nullptr;
};

constinit std::mutex registry_mutex;

class Registry {
 public:
  // A forked child unregisters its modules at exit, and must not find the lock taken.
  Registry() {
    const auto unlock = [] { registry_mutex.unlock(); };
    pthread_atfork([] { registry_mutex.lock(); }, unlock, unlock);
  }

  // A template's stub is registered by each file that instantiates it, and any of them will do.
  void add(const void* address, const Symbol& symbol) {
    if (symbols_.try_emplace(address, symbol).second) symbol.module->addresses.push_back(address);
  }

  // This runs at exit too, where unloading could wait for a kernel for ever, so the next load does the unloading.
  void remove(Module* module) {
    for (const void* address : module->addresses) symbols_.erase(address);
    if (module->library != nullptr) retired_.push_back(module->library);
    delete module;
  }

  Symbol* find(const void* address) {
    const auto found = symbols_.find(address);
    return found == symbols_.end() ? nullptr : &found->second;
  }

  const void* find_stub(CUfunction wanted) const {
    for (const auto& [address, symbol] : symbols_) {
      CUfunction function = nullptr;
      if (symbol.kernel != nullptr && cuKernelGetFunction(&function, symbol.kernel) == CUDA_SUCCESS &&
          function == wanted) {
        return address;
      }
    }
    return nullptr;
  }

  CUlibrary load(Module& module) {
    if (module.library != nullptr) return module.library;
    check(module.failure);
    unload_retired();
    const CUresult result =
        cuLibraryLoadData(&module.library, module.wrapper, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_PTX) module.failure = result;
    check(result);
    return module.library;
  }

  // Host code then names such a variable by the address of its storage.
  void bind_managed(Module& module) {
    for (const auto& [pointer, name] : module.managed) {
      check(call(cuLibraryGetManaged, pointer, nullptr, load(module), name));
      add(*pointer, {Symbol::Kind::Managed, &module, name});
    }
  }

 private:
  // The program did not ask for this, so it must not break a capture.
  void unload_retired() {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    check(cuThreadExchangeStreamCaptureMode(&mode));
    for (; !retired_.empty(); retired_.pop_back()) cuLibraryUnload(retired_.back());
    check(cuThreadExchangeStreamCaptureMode(&mode));
  }

  std::unordered_map<const void*, Symbol> symbols_;
  std::vector<CUlibrary> retired_;
};

// Gives the registry for the length of an expression or a scope. It is never destroyed: modules leave it from atexit.
class Locked {
 public:
  Registry* operator->() const {
    static auto* const instance = new Registry;
    return instance;
  }

 private:
  std::scoped_lock<std::mutex> lock_{registry_mutex};
};

Module* module_of(void** handle) { return reinterpret_cast<Module*>(handle); }

void add_symbol(void** handle, const void* address, Symbol::Kind kind, const char* name) {
  enter<no_preparation>([&] { Locked()->add(address, {kind, module_of(handle), name}); });
}

void check_lookup(CUresult result, cudaError_t if_missing) {
  require(result != CUDA_ERROR_NOT_FOUND, if_missing);
  check(result);
}

CUkernel registered_kernel(const void* stub) {
  const Locked registry;
  Symbol* symbol = registry->find(stub);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::Kernel) return nullptr;
  if (symbol->kernel == nullptr) {
    check_lookup(cuLibraryGetKernel(&symbol->kernel, registry->load(*symbol->module), symbol->name),
                 cudaErrorInvalidDeviceFunction);
  }
  return symbol->kernel;
}

}  // namespace

CUkernel find_kernel(const void* function) {
  if (CUkernel kernel = registered_kernel(function)) return kernel;
  require(function != nullptr, cudaErrorInvalidDeviceFunction);
  const char* name = nullptr;
  require(call(cuKernelGetName, &name, function) == CUDA_SUCCESS, cudaErrorInvalidResourceHandle);
  return as<CUkernel>(function);
}

CUfunction find_function(const void* function) {
  CUkernel kernel = registered_kernel(function);
  const char* name = nullptr;
  if (kernel == nullptr && call(cuFuncGetName, &name, function) == CUDA_SUCCESS) return as<CUfunction>(function);
  CUfunction found = nullptr;
  check(cuKernelGetFunction(&found, kernel != nullptr ? kernel : find_kernel(function)));
  return found;
}

const void* find_stub(CUfunction function) { return Locked()->find_stub(function); }

std::span<std::byte> find_variable(const void* symbol) {
  const Locked registry;
  const Symbol* variable = registry->find(symbol);
  require(variable != nullptr && variable->kind != Symbol::Kind::Kernel, cudaErrorInvalidSymbol);
  std::byte* address = nullptr;
  size_t bytes = 0;
  const auto lookup = variable->kind == Symbol::Kind::Managed ? cuLibraryGetManaged : cuLibraryGetGlobal;
  check_lookup(call(lookup, &address, &bytes, registry->load(*variable->module), variable->name),
               cudaErrorInvalidSymbol);
  return {address, bytes};
}

void* symbol_address(const void* symbol, size_t offset, size_t bytes) {
  const std::span variable = find_variable(symbol);
  require(offset <= variable.size() && bytes <= variable.size() - offset);
  return variable.data() + offset;
}

}  // namespace softwarp::runtime

using namespace softwarp::runtime;

// The calls that nvcc and clang emit. crt/host_runtime.h has their full prototypes; trailing parameters that mean
// nothing here are left out.
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) { return reinterpret_cast<void**>(new Module{wrapper}); }
void __cudaRegisterFatBinaryEnd(void**) {}

void __cudaUnregisterFatBinary(void** handle) {
  enter<no_preparation>([&] { Locked()->remove(module_of(handle)); });
}

void __cudaRegisterFunction(void** handle, const char* stub, char*, const char* name) {
  add_symbol(handle, stub, Symbol::Kind::Kernel, name);
}

void __cudaRegisterVar(void** handle, char* shadow, char*, const char* name) {
  add_symbol(handle, shadow, Symbol::Kind::Variable, name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name) {
  enter<no_preparation>([&] { module_of(handle)->managed.push_back({pointer, name}); });
}

char __cudaInitModule(void** handle) {
  return enter([&] { Locked()->bind_managed(*module_of(handle)); }) == cudaSuccess;
}

}  // extern "C"

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  return enter([&] { required(kernel) = find_kernel(function); });
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* found, const void* function) {
  return enter([&] { required(found) = find_function(function); });
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return enter([&] { required(address) = find_variable(symbol).data(); });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return enter([&] { required(bytes) = find_variable(symbol).size(); });
}

FORWARD(cudaLibraryLoadData, 8, cuLibraryLoadData)
FORWARD(cudaLibraryLoadFromFile, 8, cuLibraryLoadFromFile)
FORWARD(cudaLibraryUnload, 1, cuLibraryUnload)
FORWARD(cudaLibraryGetKernel, 3, cuLibraryGetKernel)
FORWARD(cudaLibraryGetKernelCount, 2, cuLibraryGetKernelCount)
FORWARD(cudaLibraryEnumerateKernels, 3, cuLibraryEnumerateKernels)
FORWARD(cudaLibraryGetGlobal, 4, cuLibraryGetGlobal)
FORWARD(cudaLibraryGetManaged, 4, cuLibraryGetManaged)
FORWARD(cudaLibraryGetUnifiedFunction, 3, cuLibraryGetUnifiedFunction)
