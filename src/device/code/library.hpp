#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "device/code/module.hpp"

namespace softwarp::device {

class LibraryKernel;

// Code that belongs to no context. It is unpacked when first used, and becomes a module in each context that uses it.
class Library final : public Named<Library, CUlibrary> {
 public:
  explicit Library(std::shared_ptr<Code> code) : code_(std::move(code)) {}

  // Each of these may load the code.
  Code& code();
  std::shared_ptr<Module> module_in(const std::shared_ptr<Context>& context);
  std::shared_ptr<LibraryKernel> kernel(size_t index);
  VariablePlace managed_variable(const char* name);

  // Whether it has given any variable memory.
  bool has_variables() const { return managed_ && !code_->program().variables().empty(); }

 private:
  const ManagedVariables& managed_variables();
  void on_withdraw() override;

  const std::shared_ptr<Code> code_;
  std::optional<ManagedVariables> managed_;
  std::vector<std::weak_ptr<Module>> modules_;
  std::map<size_t, std::shared_ptr<LibraryKernel>> kernels_;
};

class LibraryKernel final : public Named<LibraryKernel, CUkernel> {
 public:
  LibraryKernel(std::shared_ptr<Library> library, size_t index);

  Library& library() const { return *library_; }
  const lower::KernelInfo& info() const { return library_->code().program().kernels()[index_]; }
  std::shared_ptr<Function> function_in(const std::shared_ptr<Context>& context);

  int attribute(CUfunction_attribute attribute, CUdevice device) const;
  void set_attribute(CUfunction_attribute attribute, int value, CUdevice device);

 private:
  const std::shared_ptr<Library> library_;
  const size_t index_;
  std::vector<std::shared_ptr<FunctionSettings>> settings_;  // for each device
};

}  // namespace softwarp::device
