#include "device/code/module.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <optional>
#include <utility>

#include "device/code/clusters.hpp"
#include "device/code/library.hpp"
#include "device/context.hpp"
#include "device/memory/veil.hpp"
#include "device/properties.hpp"

namespace softwarp::device {
namespace {

using Kind = lower::ProgramVariable::Kind;

std::optional<ir::TextureRole> role_of(Kind kind) {
  switch (kind) {
    case Kind::Texture: return ir::TextureRole::Texture;
    case Kind::Surface: return ir::TextureRole::Surface;
    case Kind::Sampler: return ir::TextureRole::Sampler;
    default: return std::nullopt;
  }
}

// Large allocations come as fresh pages, which are better left untouched.
std::shared_ptr<OwnedMemory> allocate_zeroed(const Allocation& request, uint64_t alignment) {
  auto storage = std::make_shared<OwnedMemory>(request, alignment);
  if (request.bytes <= SmallBlocks::kLargest) std::memset(pointer_to(storage->address()), 0, request.bytes);
  return storage;
}

void write_initial_bytes(const lower::ProgramVariable& variable, uint64_t address) {
  std::copy(variable.initial.begin(), variable.initial.end(), pointer_to(address));
}

KernelResources resources_of(Kernel& kernel) {
  const Unlocked unlocked;
  return kernel.resources();
}

uint32_t thread_limit(const Code& code, const lower::KernelInfo& info) {
  const auto required = required_block(info);
  const uint64_t declared = required ? required->volume() : info.max_threads;
  const uint64_t limit = declared ? declared : code.max_threads;
  return limit ? std::min<uint64_t>(limit, kMaxBlockThreads) : kMaxBlockThreads;
}

int setting_or(const FunctionSettings& settings, CUfunction_attribute attribute, int otherwise) {
  const auto found = settings.find(attribute);
  return found == settings.end() ? otherwise : found->second;
}

uint32_t dynamic_shared_limit(const FunctionSettings& settings, uint32_t static_bytes) {
  return setting_or(settings, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    kDefaultSharedBytes - std::min(static_bytes, kDefaultSharedBytes));
}

}  // namespace

ManagedVariables allocate_managed_variables(const lower::Program& program, CUdevice device) {
  ManagedVariables managed;
  for (size_t i = 0; i < program.variables().size(); ++i) {
    const lower::ProgramVariable& variable = program.variables()[i];
    if (variable.kind != Kind::Managed) continue;
    managed[i] =
        allocate_zeroed({variable.bytes, MemoryKind::Variable, Residence::Managed, device}, variable.alignment);
    write_initial_bytes(variable, managed[i]->address());
  }
  return managed;
}

Module::Module(std::shared_ptr<Context> context, std::shared_ptr<Code> code, const ManagedVariables* managed)
    : context_(std::move(context)),
      code_(std::move(code)),
      belongs_to_library_(managed),
      functions_(code_->program().kernels().size()) {
  place_variables(managed ? *managed : allocate_managed_variables(code_->program(), context_->device()));
  for (const auto& [index, reference] : references_) reference->publish();
}

std::shared_ptr<Module> Module::load(const std::shared_ptr<Code>& code) {
  const auto context = Context::current();
  code->load(/*validates=*/true);
  context->check_health();
  return create(context->handle(), context, code);
}

void Module::place_variables(const ManagedVariables& managed) {
  const DeviceAccess access;
  const auto variables = code_->program().variables();
  const auto allocate = [&](uint64_t bytes, uint64_t alignment) {
    return storage_.emplace_back(allocate_zeroed(
        {bytes, MemoryKind::Variable, Residence::Device, context_->device(), context_->handle()}, alignment));
  };
  uint32_t bank_alignment = 1;
  for (const auto& variable : variables) bank_alignment = std::max(bank_alignment, variable.alignment);
  constant_bank_ = allocate(code_->program().constant_bank_bytes(), bank_alignment);

  for (size_t i = 0; i < variables.size(); ++i) {
    const lower::ProgramVariable& variable = variables[i];
    if (variable.kind == Kind::Managed) {
      addresses_.push_back(storage_.emplace_back(managed.at(i))->address());
    } else if (const auto role = role_of(variable.kind)) {
      references_[i] = std::make_shared<TextureReference>(*role);
      addresses_.push_back(allocate(sizeof(ir::Texture), 1)->address());
      new (pointer_to(addresses_[i])) ir::Texture(references_[i]->describe());
    } else {
      addresses_.push_back(variable.kind == Kind::Constant ? constant_bank() + variable.bank_offset
                                                           : allocate(variable.bytes, variable.alignment)->address());
      write_initial_bytes(variable, addresses_[i]);
    }
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    for (const lower::Relocation& relocation : variables[i].relocations) {
      const uint64_t value = (addresses_[relocation.variable] + relocation.addend) >> 8 * relocation.first_byte;
      std::memcpy(pointer_to(addresses_[i] + relocation.offset), &value, relocation.bytes);
    }
  }
}

std::shared_ptr<Function> Module::function(size_t index) {
  require(is_published(), CUDA_ERROR_INVALID_HANDLE);
  if (!functions_[index]) functions_[index] = Function::create(nullptr, shared(), index);
  return functions_[index];
}

VariablePlace Module::variable(const char* name) const {
  const auto index = code_->program().find_variable(&given(name));
  require(index && !references_.contains(*index), CUDA_ERROR_NOT_FOUND);
  return {addresses_[*index], code_->program().variables()[*index].bytes};
}

TextureReference& Module::reference(const char* name, Kind kind) const {
  const auto index = code_->program().find_variable(&given(name));
  require(index && code_->program().variables()[*index].kind == kind, CUDA_ERROR_NOT_FOUND);
  return *references_.at(*index);
}

const std::shared_ptr<const Symbols>& Module::symbols() {
  uint64_t version = 1;
  for (const auto& [index, reference] : references_) version += reference->version();
  if (version != symbols_version_) {
    auto symbols = std::make_shared<Symbols>(Symbols{addresses_});
    symbols->textures.reserve(references_.size());
    for (const auto& [index, reference] : references_) {
      symbols->addresses[index] = address_of(&symbols->textures.emplace_back(reference->describe()));
    }
    symbols_ = std::move(symbols);
    symbols_version_ = version;
  }
  return symbols_;
}

void Module::on_withdraw() {
  for (const auto& [index, reference] : references_) reference->withdraw();
  for (const auto& function : std::exchange(functions_, {})) {
    if (function) function->withdraw();
  }
}

std::optional<exec::Dim3> required_block(const lower::KernelInfo& info) {
  const auto [x, y, z] = info.required_block;
  return x ? std::optional<exec::Dim3>({x, std::max(y, 1u), std::max(z, 1u)}) : std::nullopt;
}

int function_attribute(Code& code, size_t index, const FunctionSettings& settings, CUfunction_attribute attribute) {
  const Demands& demands = code.demands(index);
  const KernelResources resources = resources_of(code.kernel(index));
  const lower::KernelInfo& info = code.program().kernels()[index];
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return std::min(thread_limit(code, info), demands.threads_in_registers());
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return resources.static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return code.program().constant_bank_bytes();
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return resources.local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return demands.registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return info.target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return architecture().number;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return dynamic_shared_limit(settings, resources.static_shared_bytes);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return setting_or(settings, attribute, CU_SHAREDMEM_CARVEOUT_DEFAULT);
    default:
      require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
      return fixed_cluster_attribute(info, attribute).value_or(setting_or(settings, attribute, 0));
  }
}

void set_function_attribute(Code& code, size_t index, FunctionSettings& settings, CUfunction_attribute attribute,
                            int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    require(value >= 0 && uint64_t{resources_of(code.kernel(index)).static_shared_bytes} + value <=
                              architecture().block_shared_bytes);
  } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
    require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
  } else {
    value = check_cluster_attribute(code.program().kernels()[index], attribute, value);
  }
  settings[attribute] = value;
}

std::shared_ptr<Function> Function::resolve(CUfunction handle, std::shared_ptr<Context> context) {
  auto function = find(handle);
  if (!function) {
    const auto kernel = LibraryKernel::get(reinterpret_cast<CUkernel>(handle));
    function = kernel->function_in(context ? context : Context::current());
  }
  function->load();
  return function;
}

void Function::load() {
  if (is_loaded_) return;
  demands_ = &module_->code().demands(index_);
  static_shared_bytes_ = resources_of(kernel_).static_shared_bytes;
  is_loaded_ = true;
}

const FunctionSettings& Function::settings_for(CUfunction_attribute attribute) const {
  return inherited_ && !settings_.contains(attribute) ? *inherited_ : settings_;
}

int Function::attribute(CUfunction_attribute attribute) const {
  return function_attribute(module_->code(), index_, settings_for(attribute), attribute);
}

int Function::setting(CUfunction_attribute attribute) const {
  return setting_or(settings_for(attribute), attribute, 0);
}

void Function::set_attribute(CUfunction_attribute attribute, int value) {
  set_function_attribute(module_->code(), index_, settings_, attribute, value);
}

uint32_t Function::max_threads() const { return thread_limit(module_->code(), info()); }

uint32_t Function::max_dynamic_shared_bytes() const {
  return dynamic_shared_limit(settings_for(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES), static_shared_bytes_);
}

uint32_t Function::resident_blocks(uint32_t threads, uint64_t dynamic_shared_bytes) const {
  const uint32_t blocks = resident_blocks_but_for_registers(threads, dynamic_shared_bytes);
  return blocks == 0 ? 0
                     : std::min<uint32_t>(blocks, demands_->threads_in_registers() / round_up(threads, ir::kWarpSize));
}

uint32_t Function::resident_blocks_but_for_registers(uint32_t threads, uint64_t dynamic_shared_bytes) const {
  if (threads > max_threads() || dynamic_shared_bytes > max_dynamic_shared_bytes()) return 0;
  return device::resident_blocks(threads, static_shared_bytes_ + dynamic_shared_bytes);
}

}  // namespace softwarp::device
