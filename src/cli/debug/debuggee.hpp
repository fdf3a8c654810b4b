#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <string>
#include <vector>

#include "debug/channel.hpp"

namespace softwarp::cli {

struct Program {
  std::vector<std::string> command;
  std::string directory;  // empty for ours
  std::map<std::string, std::string> environment;
  bool checks = false;
  bool captures_output = false;  // and then it has no input
};

// A command that runs under the debugger, with the processes that it starts. They are killed with this object.
class Debuggee {
 public:
  struct Happening {
    enum class Kind : uint8_t { Event, Output, Exit, Interrupt, Input };
    Kind kind;
    debug::Event event;
    std::string output;
    int status = 0;  // as a shell would give it
  };

  // From now on, Ctrl-C is a Happening of this process, and no more than that.
  static void catch_interrupts();

  explicit Debuggee(const Program& program);
  ~Debuggee();

  // Also returns when the descriptor `input` can be read, unless that is negative.
  Happening wait(int input);

  // These go to the process that sent the latest event. Asking throws the error that it answers with.
  debug::Reply ask(const debug::Request& request) const;
  void resume(const debug::Orders& orders);
  pid_t speaker() const;

  void tell_all(debug::Request::Kind kind) const;

 private:
  void start(const Program& program, const std::string& socket_path);
  void release();

  std::string folder_;
  int listener_ = -1;
  int signals_ = -1;
  int output_ = -1;
  pid_t child_ = -1;
  std::list<debug::Channel> channels_;
  const debug::Channel* speaker_ = nullptr;
};

}  // namespace softwarp::cli
