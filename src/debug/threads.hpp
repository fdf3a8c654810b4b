// What the debugger can see of a launch's threads, which the engines don't keep: their PTX registers and their calls.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "debug/protocol.hpp"
#include "exec/observer.hpp"
#include "lower/debug_symbols.hpp"
#include "lower/program.hpp"

namespace softwarp::debug {

struct Subject {
  const lower::Program& program;
  const lower::KernelInfo& kernel;
  const lower::DebugSymbols& symbols;
  const ir::Unit& unit;
  const ir::Function& function;  // as the interpreter runs it
  const exec::Launch& launch;
};

// One call of a function that is not inlined in the PTX.
struct CallFrame {
  uint32_t function = 0;
  uint32_t frame = 0;             // its local address
  uint32_t site = 0;              // of the instruction that it is at
  uint32_t latest_with_line = 0;  // the site, leaving out those that a compiler puts on no line amid a statement
  std::vector<std::optional<uint64_t>> registers;
};

struct ThreadState {
  std::vector<CallFrame> stack;
  std::optional<ir::Wait::Kind> wait;
};

inline Triple triple(exec::Dim3 each) { return {each.x, each.y, each.z}; }

class Threads {
 public:
  struct Resident {
    exec::Block* block;
    std::vector<ThreadState> threads;
  };

  explicit Threads(const Subject& subject) : subject_(subject) {}

  void add(exec::Block& block);
  void remove(const exec::Block& block);
  // Takes the notes that annotate() made. Says whether the step was one.
  bool record(const exec::Step& step);
  void set_wait(const exec::Warp& warp, exec::Mask lanes, std::optional<ir::Wait::Kind> wait);

  const std::list<Resident>& residents() const { return residents_; }
  // The first of the warp's.
  ThreadState* of(const exec::Warp& warp);
  bool is_live(Thread thread) const;
  // Throws unless the thread is in a block that is running.
  const Resident& resident_of(Thread thread) const;
  std::vector<Frame> frames(const ThreadState& thread) const;

 private:
  const Subject& subject_;
  std::list<Resident> residents_;  // the one that ran last comes first
};

}  // namespace softwarp::debug
