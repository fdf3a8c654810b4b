#include "device/code/library.hpp"

#include <utility>

#include "device/context.hpp"
#include "device/properties.hpp"
#include "image/search/search.hpp"

namespace softwarp::device {
namespace {

void append(std::vector<lower::Source>& sources, std::vector<lower::Source> more) {
  sources.insert(sources.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

std::vector<lower::Source> sources_in_host_file(Bytes file) {
  std::vector<std::string> warnings;
  std::vector<Bytes> images;
  for (const image::EmbeddedImage& found : image::find_images(file, warnings)) images.push_back(found.bytes);
  if (!warnings.empty()) throw Refusal(CUDA_ERROR_INVALID_IMAGE, warnings.front());
  return extract_sources(images, "");
}

void check_link(const std::vector<lower::Source>& sources) {
  const Unlocked unlocked;
  make_program(sources, /*validates=*/true);
}

}  // namespace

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

void Linker::add(CUjitInputType type, Bytes image, const std::string& name) {
  require(type >= 0 && type < CU_JIT_NUM_INPUT_TYPES && !image.empty());
  if (type == CU_JIT_INPUT_NVVM) fail(Failure::Unsupported, "{} is NVVM IR, and only PTX can be linked", name);
  if (type == CU_JIT_INPUT_LIBRARY) {
    archives_.emplace_back(image.begin(), image.end());
    return;
  }
  append(sources_, type == CU_JIT_INPUT_OBJECT ? sources_in_host_file(image) : extract_sources({&image, 1}, name));
}

const std::string& Linker::complete() {
  auto sources = sources_;
  try {
    check_link(sources);
  } catch (const Error&) {
    // Archives are opened only if something is missing: clients add NVIDIA's device runtime whether they call it or
    // not.
    if (archives_.empty()) throw;
    for (const auto& archive : archives_) append(sources, sources_in_host_file(archive));
    check_link(sources);
  }
  return image_ = pack_sources(sources);
}

}  // namespace softwarp::device
