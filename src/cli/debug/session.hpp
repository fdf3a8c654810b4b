#pragma once

#include <map>
#include <optional>

#include "cli/debug/scope.hpp"

namespace softwarp::cli {

// What the terminal and the editors' protocol both drive: breakpoints, runs of a program, and where it stands.
// What cannot be done now throws.
class Session {
 public:
  struct Breakpoint {
    std::string text;  // as the user gave it, with its condition
    Expression condition;
    bool is_temporary = false;
    debug::Breakpoint where;
    std::optional<debug::Watchpoint> watch;
    TypePtr watched_type;
    std::optional<debug::Thread> owner;  // of watched memory that is a thread's or a block's own
    uint64_t launch = 0;                 // that the owner is of, or that the kernel was last stopped in
    unsigned hits = 0;
    bool is_located = false;
  };

  struct Stop {
    debug::Event event;
    std::string reason;  // may have several lines, or be empty after a step
    debug::Thread thread;
    uint32_t frame = 0;

    bool has_thread() const { return event.lanes != 0; }
  };

  struct Outcome {
    enum class Kind : uint8_t { Stopped, Exited, Output, Input };
    Kind kind;
    std::string text;
    int status = 0;
  };

  // `location` is FILE:LINE or a function's name, and may be followed by "if CONDITION".
  int add_breakpoint(const std::string& location, bool is_temporary = false);
  int add_watchpoint(const std::string& expression);
  void remove(int id);
  const std::map<int, Breakpoint>& breakpoints() const { return breakpoints_; }

  bool is_running() const { return debuggee_.has_value(); }
  void start(const Program& program);
  void kill();
  void resume(debug::Motion motion);
  // Returns a sentence for the user, if there is something to say.
  std::string interrupt();
  // Until the program stops or ends, or there is output, or the descriptor `input` can be read.
  Outcome wait(int input = -1);

  bool is_stopped() const { return stop_.has_value(); }
  const Stop& stop() const;
  void select(debug::Thread thread);
  void select_frame(uint32_t frame);
  std::vector<debug::Frame> frames(debug::Thread thread) const;
  debug::Frame frame() const;
  std::vector<debug::Group> groups() const;
  Scope scope(debug::Thread thread, uint32_t frame);
  Scope scope() { return scope(stop().thread, stop().frame); }
  const std::string& ptx_of(const debug::Frame& frame) { return modules_.text(*debuggee_, frame); }

 private:
  debug::Orders orders(debug::Motion motion) const;
  void tell_program();
  bool stops_for(Stop& stop);
  bool hits(int id, Stop& stop);
  uint32_t users_frame(debug::Thread thread) const;

  std::map<int, Breakpoint> breakpoints_;
  int last_id_ = 0;
  std::optional<Debuggee> debuggee_;
  mutable Modules modules_;
  std::optional<Stop> stop_;
  unsigned interrupts_ = 0;  // since the last stop
};

// "(1,0,0)".
std::string text_of(debug::Triple triple);

}  // namespace softwarp::cli
