#pragma once

#include <chrono>
#include <cstdint>

#include "exec/audience.hpp"
#include "exec/code.hpp"

namespace softwarp::device {

// Says which code runs a launch's next blocks. Any worker may call it.
class CodeChoice {
 public:
  virtual const exec::Code& current() = 0;
  // How long some blocks took in that code, and how many of the launch have not started.
  virtual void account(const exec::Code& code, std::chrono::nanoseconds time, uint64_t blocks, uint64_t left) = 0;
  // Under --verbose: a block has had to leave the fast path here.
  virtual void note_unusual_wait(const exec::WaitPoint&) {}

 protected:
  ~CodeChoice() = default;
};

// Runs every block of a launch, starting them in index order, and throws the first fault with its place.
void run_grid(const ir::Unit& unit, const exec::Launch& launch, CodeChoice& choice, exec::Audience* audience);

}  // namespace softwarp::device
