#pragma once

#include <functional>
#include <string>

#include "cli/debug/session.hpp"

namespace softwarp::cli {

// The debugger's commands, in gdb's words.
class Console {
 public:
  // What a command leaves to whoever drives the console.
  struct Action {
    enum class Kind : uint8_t { None, Run, Resume, Quit };
    Kind kind = Kind::None;
    debug::Motion motion{};
  };
  using Print = std::function<void(const std::string&)>;

  Console(Session& session, Print print) : session_(session), print_(std::move(print)) {}

  static bool is_command(std::string_view word);
  // Throws if the command is wrong, or cannot be done now.
  Action execute(const std::string& line);
  // Says why the program has stopped, and where.
  void announce();

 private:
  struct Verb;
  static const Verb kVerbs[];

  void set_breakpoint(const std::string& rest, bool is_temporary);
  void watch(const std::string& rest);
  void remove(const std::string& rest);
  void print(const std::string& rest, Radix radix);
  void lanes(const std::string& rest, Radix radix);
  void info(const std::string& rest);
  void list_breakpoints();
  void list_warps();
  void backtrace();
  void choose_frame(int64_t number);
  void choose_thread(const std::string& rest);
  void choose_block(const std::string& rest);
  void list(const std::string& rest);
  void help();
  void say_thread();
  void say_frame(bool with_title);
  std::string title_of(const debug::Frame& frame, uint32_t number);
  std::vector<std::string> lines_of(const debug::Frame& frame, bool as_ptx);

  Session& session_;
  Print print_;
  std::optional<debug::Thread> shown_thread_;
  std::string shown_function_;
  bool has_stepped_instruction_ = false;
  uint32_t next_listed_ = 0;
};

}  // namespace softwarp::cli
