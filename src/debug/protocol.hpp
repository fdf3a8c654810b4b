// What `softwarp debug` and the processes that it debugs say to each other. The two are built together, so this is no
// public interface. A process sends an Event and then answers Requests, until one tells it to resume.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace softwarp::debug {

// Names the debugger's socket, which lies in a folder that only the user can enter.
constexpr const char* kSocketVariable = "SOFTWARP_DEBUGGER";

using Triple = std::array<uint32_t, 3>;
using Bytes = std::vector<uint8_t>;

enum class Space : uint8_t { Generic, Shared, Local };

struct Place {
  Space space = Space::Generic;
  uint64_t address = 0;
};

struct Thread {
  Triple block{};
  uint32_t index = 0;  // within its block

  bool operator==(const Thread&) const = default;
};

// At a function or kernel, or else at a line. The file "ptx" stands for any module.
struct Breakpoint {
  int id = 0;
  std::string function;
  std::string file;
  uint32_t line = 0;
};

struct Watchpoint {
  int id = 0;
  Place place;
  uint32_t bytes = 0;
};

enum class Motion : uint8_t {
  Keep,  // go on as before
  Continue,
  Step,
  Next,
  Finish,
  Instruction,
};

struct Orders {
  std::vector<Breakpoint> breakpoints;
  std::vector<Watchpoint> watchpoints;
  Motion motion = Motion::Keep;
  Thread thread;       // that moves
  uint32_t frame = 0;  // from which it does
};

struct Event {
  enum class Kind : uint8_t {
    Launch,  // it only wants the orders
    Poked,
    Breakpoint,
    Watchpoint,
    Stepped,
    Trap,     // __brkpt()
    Finding,  // of the checker
    Fault,    // the launch ends when it resumes
  };
  Kind kind = Kind::Launch;
  std::string message;
  std::string kernel;  // its symbol
  uint64_t launch = 0;
  Triple grid{};
  Triple block_size{};
  Thread first;              // of the warp that stopped
  uint32_t lanes = 0;        // that are concerned; none if no thread can be looked at
  uint32_t frame = 0;        // to show
  std::vector<int> ids;      // of the breakpoints or the watchpoint that were hit
  std::vector<int> located;  // the breakpoints that have a place in this kernel
  Bytes old_value;
};

// Innermost first. An inlined function shares the activation of its caller.
struct Frame {
  std::string function;
  std::string file;  // empty without line information
  uint32_t line = 0;
  std::string module;
  uint64_t module_key = 0;
  uint32_t ptx_line = 0;
  uint32_t activation = 0;
  uint32_t inline_depth = 0;
  bool is_library = false;
};

struct Register {
  std::string name;
  std::string type;  // as PTX spells it, without the dot
  uint64_t bits = 0;
};

struct Symbol {
  enum class Kind : uint8_t { Parameter, Local, Shared, Global };
  Kind kind = Kind::Global;
  std::string name;
  Place place;
  uint64_t bytes = 0;
  std::string type;  // of a parameter
};

// Lanes of one warp that stand in one place.
struct Group {
  Thread first;  // of the warp
  uint32_t lanes = 0;
  std::string state;
  Frame frame;
};

struct Request {
  enum class Kind : uint8_t {
    Resume,
    Frames,
    Registers,  // those that have been written, or the one with this `name`
    Symbols,
    Read,
    Groups,
    Module,
    // These two may come at any time, and get no reply.
    Poke,   // send an event as soon as possible
    Abort,  // end the launches that are running
  };
  Kind kind = Kind::Resume;
  Orders orders;
  Thread thread;
  uint32_t activation = 0;
  std::string name;
  Place place;
  uint64_t number = 0;  // of bytes to read, or a module's key
};

struct Reply {
  std::string error;
  std::vector<Frame> frames;
  std::vector<Register> registers;
  std::vector<Symbol> symbols;
  std::vector<Group> groups;
  Bytes bytes;
  std::string text;
};

}  // namespace softwarp::debug
