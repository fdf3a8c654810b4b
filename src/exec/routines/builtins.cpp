// The functions that the driver gives every module, apart from vprintf.
#include <cstdio>

#include "exec/routine.hpp"
#include "exec/routines/strings.hpp"

namespace softwarp::exec {

// The operands are the condition's text, the file, the line and the function.
void fail_assertion(const RoutineCall& call) {
  std::string messages;
  const Dim3 block = call.block_index();
  for (const unsigned lane : LanesOf(call.mask)) {
    const auto text = [&](unsigned operand) { return read_string(call, lane, call.args[operand].b64[lane]); };
    const Dim3 thread = call.thread_index(lane);
    messages +=
        fmt::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n", text(1),
                    call.args[2].b32[lane], text(3), block.x, block.y, block.z, thread.x, thread.y, thread.z, text(0));
  }
  std::fwrite(messages.data(), 1, messages.size(), stderr);
  fail(Failure::Assertion, "an assertion failed");
}

// The operands are the size and the alignment.
void heap_allocate(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const uint64_t alignment = call.args[1].b64[lane];
    if (!std::has_single_bit(alignment)) continue;
    call.results[0].b64[lane] = call.launch().services->heap_allocate(call.args[0].b64[lane], alignment);
  }
}

void heap_free(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const uint64_t address = call.args[0].b64[lane];
    if (address != 0 && !call.launch().services->heap_free(address)) {
      fail(Failure::IllegalAddress, "free of {:#x}, which malloc did not return or which is already free", address);
    }
  }
}

}  // namespace softwarp::exec
