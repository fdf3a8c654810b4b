// Modules, libraries and the linker.
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "api.hpp"
#include "device/code/library.hpp"
#include "device/code/linker.hpp"

using namespace softwarp::driver;
using VariableKind = softwarp::lower::ProgramVariable::Kind;

namespace {

// The options of NVIDIA's compiler. Only those that report back or limit a kernel mean anything here.
class JitOptions {
 public:
  JitOptions(size_t count, const CUjit_option* options, void** values) {
    require(count == 0 || (options && values));
    for (size_t i = 0; i < count; ++i) {
      require(options[i] >= 0 && options[i] < CU_JIT_NUM_OPTIONS);
      values_[options[i]] = &values[i];
    }
    require(number(CU_JIT_CACHE_MODE) <= CU_JIT_CACHE_OPTION_CA);
    if (values_[CU_JIT_TARGET] && target() < CU_TARGET_COMPUTE_30)
      refuse(CUDA_ERROR_INVALID_IMAGE, "CU_JIT_TARGET is {}, which is no architecture", target());
    for (Log* log : {&info_, &errors_}) {
      if (values_[log->buffer_option] && values_[log->size_option]) {
        log->capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(*values_[log->size_option]));
      }
    }
  }

  bool has_error_log() const { return errors_.capacity > 0; }

  std::shared_ptr<Code> applied_to(std::shared_ptr<Code> code) const {
    code->max_threads = number(CU_JIT_MAX_THREADS_PER_BLOCK);
    code->limits_registers =
        number(CU_JIT_MAX_REGISTERS) || number(CU_JIT_THREADS_PER_BLOCK) || number(CU_JIT_MIN_CTA_PER_SM);
    return code;
  }

  // Fills the logs with the outcome.
  template <typename Work>
  auto run(const Work& work) const {
    const auto start = std::chrono::steady_clock::now();
    try {
      auto result = work();
      finish(start, "");
      return result;
    } catch (const std::exception& error) {
      finish(start, error.what());
      throw;
    }
  }

 private:
  struct Log {
    CUjit_option buffer_option;
    CUjit_option size_option;
    size_t capacity = 0;
  };

  // 0 if it is not given.
  unsigned number(CUjit_option option) const {
    return values_[option] ? static_cast<unsigned>(reinterpret_cast<uintptr_t>(*values_[option])) : 0;
  }
  unsigned target() const { return number(CU_JIT_TARGET) % CU_COMPUTE_ACCELERATED_TARGET_BASE; }

  void write(const Log& log, std::string_view text) const {
    if (log.capacity == 0) return;
    const size_t length = store_text(static_cast<char*>(*values_[log.buffer_option]), log.capacity, text);
    *values_[log.size_option] = reinterpret_cast<void*>(length);
  }

  void finish(std::chrono::steady_clock::time_point start, std::string_view error) const {
    write(info_, "");
    write(errors_, error);
    const float milliseconds =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (values_[CU_JIT_WALL_TIME]) std::memcpy(values_[CU_JIT_WALL_TIME], &milliseconds, sizeof milliseconds);
  }

  void** values_[CU_JIT_NUM_OPTIONS] = {};
  Log info_{CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
  Log errors_{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
};

// The options given at the start serve every later call.
class LinkState final : public Named<LinkState, CUlinkState> {
 public:
  explicit LinkState(const JitOptions& options) : options(options) {}

  void add(CUjitInputType type, Bytes image, const std::string& name) {
    options.run([&] {
      linker.add(type, image, name);
      return true;
    });
  }

  const JitOptions options;
  Linker linker;
};

// A client that gives room for errors wants them now.
CUlibrary open_library(const std::shared_ptr<Code>& code, const JitOptions& options) {
  options.applied_to(code);
  return options.run([&] {
    if (options.has_error_log()) code->load(/*validates=*/true);
    return Library::create(nullptr, code)->handle();
  });
}

std::shared_ptr<Module> module_of(CUmodule handle) {
  auto module = Module::get(handle);
  module->context()->check_health();
  return module;
}

void give_variable(CUdeviceptr* address, size_t* bytes, const VariablePlace& variable) {
  require(address || bytes);
  store_if_wanted(address, variable.address);
  store_if_wanted(bytes, variable.bytes);
}

}  // namespace

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return answer(module, [&] { return Module::load(Code::from_file(path))->handle(); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return answer(module, [&] { return Module::load(std::make_shared<Code>(image, true))->handle(); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  return answer(module, [&] {
    const JitOptions jit(count, options, values);
    return jit.run([&] { return Module::load(jit.applied_to(std::make_shared<Code>(image, true)))->handle(); });
  });
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) { return cuModuleLoadData(module, image); }

CUresult cuModuleUnload(CUmodule handle) {
  return call([&] {
    const auto module = module_of(handle);
    require(!module->belongs_to_library(), CUDA_ERROR_NOT_PERMITTED);
    module->withdraw();
    if (!module->code().program().variables().empty()) Context::drain_all();
  });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return answer(mode, [] { return CU_MODULE_LAZY_LOADING; });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  return answer(handle, [&] {
    const auto module = module_of(module_handle);
    const auto function = module->function(module->code().find_kernel(name));
    function->load();
    return function->handle();
  });
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  return answer(count, [&] { return module_of(module)->code().program().kernels().size(); });
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned capacity, CUmodule handle) {
  return call([&] {
    const auto module = module_of(handle);
    const size_t count = std::min<size_t>(capacity, module->code().program().kernels().size());
    for (size_t i = 0; i < count; ++i) (&given(functions))[i] = module->function(i)->handle();
  });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return call([&] { give_variable(address, bytes, module_of(module)->variable(name)); });
}

CUresult cuModuleGetTexRef(CUtexref* reference, CUmodule module, const char* name) {
  return answer(reference, [&] { return module_of(module)->reference(name, VariableKind::Texture).handle(); });
}

CUresult cuModuleGetSurfRef(CUsurfref* reference, CUmodule module, const char* name) {
  return answer(reference, [&] {
    return reinterpret_cast<CUsurfref>(module_of(module)->reference(name, VariableKind::Surface).handle());
  });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption* options, void** values, unsigned count) {
  return answer(library, [&] {
    require(count == 0 || (options && values));
    bool is_preserved = false;
    for (unsigned i = 0; i < count; ++i) is_preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    return open_library(std::make_shared<Code>(image, is_preserved), {jit_count, jit_options, jit_values});
  });
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* jit_options, void** jit_values,
                               unsigned jit_count, CUlibraryOption*, void**, unsigned) {
  return answer(library, [&] { return open_library(Code::from_file(path), {jit_count, jit_options, jit_values}); });
}

// Queued launches keep their own module alive, but other work may use its variables.
CUresult cuLibraryUnload(CUlibrary handle) {
  return call([&] {
    const auto library = Library::get(handle);
    if (library->has_variables()) Context::drain_all();
    library->withdraw();
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  return answer(kernel, [&] {
    const auto library = Library::get(handle);
    return library->kernel(library->code().find_kernel(name))->handle();
  });
}

CUresult cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
  return answer(count, [&] { return Library::get(library)->code().program().kernels().size(); });
}

CUresult cuLibraryEnumerateKernels(CUkernel* kernels, unsigned capacity, CUlibrary handle) {
  return call([&] {
    const auto library = Library::get(handle);
    const size_t count = std::min<size_t>(capacity, library->code().program().kernels().size());
    for (size_t i = 0; i < count; ++i) (&given(kernels))[i] = library->kernel(i)->handle();
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return answer(module, [&] { return Library::get(library)->module_in(Context::current())->handle(); });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
  return call(
      [&] { give_variable(address, bytes, Library::get(library)->module_in(Context::current())->variable(name)); });
}

CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
  return call([&] { give_variable(address, bytes, Library::get(library)->managed_variable(name)); });
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  return answer(state, [&] {
    return LinkState::create(Context::current()->handle(), JitOptions(count, options, values))->handle();
  });
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name, unsigned,
                          CUjit_option*, void**) {
  return call(
      [&] { LinkState::get(state)->add(type, {&given(static_cast<const std::byte*>(data)), size}, name ? name : ""); });
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char* path, unsigned, CUjit_option*, void**) {
  return call([&] {
    const std::string content = read_image_file(path);
    LinkState::get(state)->add(type, std::as_bytes(std::span(content)), path);
  });
}

CUresult cuLinkComplete(CUlinkState handle, void** image, size_t* size) {
  return answer(image, [&] {
    const auto state = LinkState::get(handle);
    const std::string* linked = state->options.run([&] { return &state->linker.complete(); });
    store_if_wanted(size, linked->size());
    return const_cast<char*>(linked->data());
  });
}

CUresult cuLinkDestroy(CUlinkState state) {
  return call([&] { LinkState::get(state)->withdraw(); });
}

CUresult cuLinkCreate(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  return cuLinkCreate_v2(count, options, values, state);
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name,
                       unsigned count, CUjit_option* options, void** values) {
  return cuLinkAddData_v2(state, type, data, size, name, count, options, values);
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char* path, unsigned count, CUjit_option* options,
                       void** values) {
  return cuLinkAddFile_v2(state, type, path, count, options, values);
}
