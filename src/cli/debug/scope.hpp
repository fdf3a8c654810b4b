#pragma once

#include <map>

#include "cli/debug/debug_info.hpp"
#include "cli/debug/debuggee.hpp"
#include "cli/debug/expression.hpp"

namespace softwarp::cli {

// The PTX modules that the debugger has been stopped in.
class Modules {
 public:
  const std::string& text(const Debuggee& debuggee, const debug::Frame& frame) { return of(debuggee, frame).text; }
  const DebugInfo& debug_info(const Debuggee& debuggee, const debug::Frame& frame);

 private:
  struct Module {
    std::string text;
    std::unique_ptr<DebugInfo> debug_info;
  };
  Module& of(const Debuggee& debuggee, const debug::Frame& frame);

  std::map<std::tuple<pid_t, uint64_t, std::string>, Module> modules_;
};

debug::Triple coordinates_of(uint32_t thread, debug::Triple block_size);

// What names mean in one frame of a stopped thread. It asks the process only for what it needs.
class Scope final : public Names, public Inferior {
 public:
  using Named = std::vector<std::pair<std::string, Value>>;

  Scope(const Debuggee& debuggee, Modules& modules, const debug::Event& event, debug::Thread thread, uint32_t frame)
      : debuggee_(debuggee), modules_(modules), event_(event), thread_(thread), frame_number_(frame) {}

  Value look_up(const std::string& name) const override;
  Bytes read(Place place, uint64_t count) const override;

  // Without DWARF, the arguments are the kernel's, as its PTX declares them.
  Named arguments() const;
  Named locals() const;
  Named shared_variables() const;
  Named registers() const;

  std::string show(const Value& value, Radix radix = Radix::Natural) const { return format(value, *this, radix); }

 private:
  std::optional<uint64_t> register_named(const std::string& name) const override;
  std::optional<debug::Symbol> symbol_named(const std::string& name) const override;

  debug::Reply ask(debug::Request::Kind kind, const std::string& name = "") const;
  const debug::Frame& frame() const;
  const std::vector<Variable>& variables() const;
  const std::vector<debug::Symbol>& symbols() const;
  Named variables_of(Variable::Kind kind) const;
  Named symbols_of(debug::Symbol::Kind kind) const;
  std::optional<Value> builtin(const std::string& name) const;

  const Debuggee& debuggee_;
  Modules& modules_;
  const debug::Event& event_;
  const debug::Thread thread_;
  const uint32_t frame_number_;
  mutable std::optional<debug::Frame> frame_;
  mutable bool is_innermost_ = false;  // of its activation
  mutable std::optional<std::vector<Variable>> variables_;
  mutable std::optional<std::vector<debug::Symbol>> symbols_;
};

}  // namespace softwarp::cli
