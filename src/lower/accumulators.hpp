// Which of a function's registers are in flight, from a wgmma until the wait that covers it.
//
// Such a register's value is in a buffer of the warp's, where the product finds it whenever it is performed. Compilers
// copy accumulators in flight and carry them round loops, so this follows them through mov and branches, as ptxas does.
// Where ptxas would have to serialise the products, they are performed at once here too.
#pragma once

#include <map>
#include <vector>

#include "ir/tensor_cores.hpp"
#include "ptx/body.hpp"

namespace softwarp::lower {

// Registers that go to or come from a buffer.
struct AccumulatorTransfer {
  struct Register {
    ir::AccumulatorBuffer buffer;
    unsigned index;   // in the buffer
    uint32_t number;  // in the body
  };
  std::vector<Register> registers;  // in the order of buffers and indexes
  ir::Pending pending = ir::Pending::AreOver;
};

// What goes with one instruction, in this order.
struct AccumulatorSteps {
  AccumulatorTransfer fetch_before;
  AccumulatorTransfer put_before;
  ir::AccumulatorBuffer buffer;  // of a wgmma.mma_async
  AccumulatorTransfer fetch_after;
  AccumulatorTransfer put_after;
};

// By the instruction's position. Empty for a function without wgmma.
using AccumulatorPlan = std::map<uint32_t, AccumulatorSteps>;

AccumulatorPlan plan_accumulators(const ptx::Body& body, bool is_kernel);

}  // namespace softwarp::lower
