#include "device/code/library.hpp"

#include <utility>

#include "device/context.hpp"
#include "device/properties.hpp"

namespace softwarp::device {

Code& Library::code() {
  code_->load();
  require(is_published(), CUDA_ERROR_INVALID_HANDLE);
  return *code_;
}

const ManagedVariables& Library::managed_variables() {
  const lower::Program& program = code().program();
  if (!managed_) managed_ = allocate_managed_variables(program, 0);
  return *managed_;
}

std::shared_ptr<Module> Library::module_in(const std::shared_ptr<Context>& context) {
  const ManagedVariables& managed = managed_variables();
  context->check_health();
  for (const auto& known : modules_) {
    if (auto module = known.lock(); module && module->context() == context) return module;
  }
  std::erase_if(modules_, [](const auto& known) { return known.expired(); });
  auto module = Module::create(context->handle(), context, code_, &managed);
  modules_.push_back(module);
  return module;
}

std::shared_ptr<LibraryKernel> Library::kernel(size_t index) {
  auto& kernel = kernels_[index];
  if (!kernel) kernel = LibraryKernel::create(nullptr, shared(), index);
  return kernel;
}

VariablePlace Library::managed_variable(const char* name) {
  const ManagedVariables& managed = managed_variables();
  const auto index = code_->program().find_variable(&given(name));
  require(index && managed.contains(*index), CUDA_ERROR_NOT_FOUND);
  return {managed.at(*index)->address(), code_->program().variables()[*index].bytes};
}

void Library::on_withdraw() {
  for (const auto& [index, kernel] : std::exchange(kernels_, {})) kernel->withdraw();
  for (const auto& known : modules_) {
    if (const auto module = known.lock()) module->withdraw();
  }
}

LibraryKernel::LibraryKernel(std::shared_ptr<Library> library, size_t index)
    : library_(std::move(library)), index_(index), settings_(device_count()) {
  for (auto& settings : settings_) settings = std::make_shared<FunctionSettings>();
}

std::shared_ptr<Function> LibraryKernel::function_in(const std::shared_ptr<Context>& context) {
  auto function = library_->module_in(context)->function(index_);
  function->inherit(settings_[context->device()]);
  return function;
}

int LibraryKernel::attribute(CUfunction_attribute attribute, CUdevice device) const {
  return function_attribute(library_->code(), index_, *settings_[check_device(device)], attribute);
}

void LibraryKernel::set_attribute(CUfunction_attribute attribute, int value, CUdevice device) {
  set_function_attribute(library_->code(), index_, *settings_[check_device(device)], attribute, value);
}

}  // namespace softwarp::device
