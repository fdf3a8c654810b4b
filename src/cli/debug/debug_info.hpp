#pragma once

#include <memory>
#include <span>

#include "cli/debug/value.hpp"

namespace softwarp::cli {

// What a variable's location is worked out from.
class Inferior : public virtual Memory {
 public:
  virtual std::optional<uint64_t> register_named(const std::string& name) const = 0;
  virtual std::optional<debug::Symbol> symbol_named(const std::string& name) const = 0;

 protected:
  ~Inferior() = default;
};

struct Variable {
  enum class Kind : uint8_t { Argument, Local, Global };
  Kind kind;
  std::string name;
  std::function<Value(const Inferior&)> value;
};

// The DWARF that a -G build leaves in its PTX.
class DebugInfo {
 public:
  DebugInfo(const std::string& module_name, std::string_view ptx);
  ~DebugInfo();

  // Those in scope in a frame, innermost first. None without DWARF.
  std::vector<Variable> variables(const debug::Frame& frame, bool is_innermost) const;
  // The name of the innermost function that is inlined at a line, if the DWARF has one.
  std::string inlined_function(uint32_t ptx_line) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace softwarp::cli
