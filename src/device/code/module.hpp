#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "device/code/code.hpp"
#include "device/memory/registry.hpp"
#include "device/memory/texture.hpp"
#include "device/objects.hpp"
#include "exec/launch.hpp"

namespace softwarp::device {

class Context;
class Function;

// The attributes that a client has set on a function.
using FunctionSettings = std::map<CUfunction_attribute, int>;

// Managed variables by their index in the program. A library's modules share them.
using ManagedVariables = std::map<size_t, std::shared_ptr<OwnedMemory>>;
ManagedVariables allocate_managed_variables(const lower::Program& program, CUdevice device);

struct VariablePlace {
  uint64_t address;
  uint64_t bytes;
};

// What a launch sees of its module's variables.
struct Symbols {
  std::vector<uint64_t> addresses;
  std::vector<ir::Texture> textures;
};

// Code, loaded into a context, with variables of its own.
class Module final : public Named<Module, CUmodule> {
 public:
  // Takes the managed variables of a library, or makes its own if given null.
  Module(std::shared_ptr<Context> context, std::shared_ptr<Code> code, const ManagedVariables* managed = nullptr);
  static std::shared_ptr<Module> load(const std::shared_ptr<Code>& code);

  const std::shared_ptr<Context>& context() const { return context_; }
  Code& code() const { return *code_; }
  bool belongs_to_library() const { return belongs_to_library_; }

  // It is not lowered yet.
  std::shared_ptr<Function> function(size_t index);
  VariablePlace variable(const char* name) const;
  TextureReference& reference(const char* name, lower::ProgramVariable::Kind kind) const;

  uint64_t constant_bank() const { return constant_bank_->address(); }
  const std::shared_ptr<const Symbols>& symbols();

 private:
  void place_variables(const ManagedVariables& managed);
  void on_withdraw() override;

  const std::shared_ptr<Context> context_;
  const std::shared_ptr<Code> code_;
  const bool belongs_to_library_;
  std::vector<std::shared_ptr<Function>> functions_;
  std::vector<std::shared_ptr<OwnedMemory>> storage_;
  std::shared_ptr<OwnedMemory> constant_bank_;
  std::vector<uint64_t> addresses_;
  std::map<size_t, std::shared_ptr<TextureReference>> references_;
  std::shared_ptr<const Symbols> symbols_;
  uint64_t symbols_version_ = 0;
};

// What .reqntid says.
std::optional<exec::Dim3> required_block(const lower::KernelInfo& info);

// Checks and gives an attribute of a kernel that has these settings.
int function_attribute(Code& code, size_t index, const FunctionSettings& settings, CUfunction_attribute attribute);
void set_function_attribute(Code& code, size_t index, FunctionSettings& settings, CUfunction_attribute attribute,
                            int value);

// A kernel in a module.
class Function final : public Named<Function, CUfunction> {
 public:
  // What the oldest launch calls set, one call at a time.
  struct PendingLaunch {
    exec::Dim3 block;
    uint32_t shared_bytes = 0;
    std::vector<std::byte> arguments;
  };

  Function(std::shared_ptr<Module> module, size_t index)
      : module_(std::move(module)), index_(index), kernel_(module_->code().kernel(index)) {}

  // Takes a library's kernel too, for which it gives the function in `context`, or if that is null, in the current one.
  // The function is loaded.
  static std::shared_ptr<Function> resolve(CUfunction handle, std::shared_ptr<Context> context = nullptr);

  Module& module() const { return *module_; }
  Kernel& kernel() const { return kernel_; }
  const lower::KernelInfo& info() const { return kernel_.info(); }

  // Lowers the kernel if that is still to do, and lets go of the device's lock meanwhile.
  void load();
  bool is_loaded() const { return is_loaded_; }

  int attribute(CUfunction_attribute attribute) const;
  // What the client has set it to, or 0.
  int setting(CUfunction_attribute attribute) const;
  void set_attribute(CUfunction_attribute attribute, int value);
  // A library kernel's, for what the function has not set itself.
  void inherit(std::shared_ptr<const FunctionSettings> settings) { inherited_ = std::move(settings); }

  // These come after load().
  const Demands& demands() const { return *demands_; }
  // As its launch bounds say.
  uint32_t max_threads() const;
  uint32_t max_dynamic_shared_bytes() const;
  uint32_t resident_blocks(uint32_t threads, uint64_t dynamic_shared_bytes) const;
  uint32_t resident_blocks_but_for_registers(uint32_t threads, uint64_t dynamic_shared_bytes) const;

  PendingLaunch pending;

 private:
  const std::shared_ptr<Module> module_;
  const size_t index_;
  Kernel& kernel_;
  bool is_loaded_ = false;
  uint32_t static_shared_bytes_ = 0;
  const Demands* demands_ = nullptr;
  FunctionSettings settings_;
  std::shared_ptr<const FunctionSettings> inherited_;

  const FunctionSettings& settings_for(CUfunction_attribute attribute) const;
};

}  // namespace softwarp::device
