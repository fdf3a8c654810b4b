#include "device/code/demands.hpp"

#include <algorithm>

#include "device/leniency.hpp"
#include "device/memory/address_space.hpp"
#include "ir/cfg.hpp"
#include "ir/routines.hpp"

namespace softwarp::device {
namespace {

// Few enough that registers limit neither a block's size nor occupancy.
constexpr uint32_t kFewRegisters = 32;
constexpr uint32_t kMostRegisters = 255;

// Which values depend on what was loaded from memory, and so cannot be computed anew from counters and constants.
std::vector<bool> find_loaded_data(const ir::Function& function) {
  std::vector<bool> is_data(function.value_count());
  // Blocks are in order, so a second round brings in what comes round a loop.
  for (int round = 0; round < 2; ++round) {
    for (const ir::Block& block : function.blocks) {
      for (const ir::Inst& inst : block.insts) {
        const bool is_loaded = inst.op == ir::Op::Load && inst.attribute.as<ir::Access>().space != ir::Space::Const &&
                               inst.attribute.as<ir::Access>().space != ir::Space::Param;
        if (!is_loaded && std::ranges::none_of(inst.args, [&](ir::Value arg) { return is_data[arg]; })) continue;
        for (unsigned i = 0; i < inst.result_count; ++i) is_data[inst.result(i)] = true;
      }
      for (const ir::Edge& edge : block.edges) {
        for (size_t i = 0; i < edge.args.size(); ++i) {
          if (is_data[edge.args[i]]) is_data[function.blocks[edge.to].params[i]] = true;
        }
      }
    }
  }
  return is_data;
}

// A compiler can shorten most values' lives by moving or repeating instructions, but not those of the data that a loop
// carries from one round to the next.
uint32_t count_carried_registers(const ir::Function& function) {
  const std::vector<bool> is_data = find_loaded_data(function);
  const ir::Loops loops(function);
  uint32_t most_bits = 0;
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    if (!loops.is_header(ir::block_id(b))) continue;
    uint32_t bits = 0;
    for (const ir::Value param : function.blocks[b].params) bits += is_data[param] ? width(function.type(param)) : 0;
    most_bits = std::max(most_bits, bits);
  }
  return most_bits / 32;
}

uint32_t estimate_registers(const lower::KernelInfo& info, const ir::Unit& unit,
                            const image::MachineCode& machine_code) {
  // Under any bound ptxas spills until the kernel fits. Calls that are not inlined look like one great loop.
  const bool is_bounded =
      info.max_threads || info.required_block[0] || info.limits_registers || machine_code.limits_registers;
  if (is_bounded || unit.uses_stack) return kFewRegisters;
  const auto foreign = machine_code.foreign_registers.find(info.name);
  const uint32_t estimate = foreign != machine_code.foreign_registers.end()
                                ? foreign->second * 3 / 4
                                : count_carried_registers(unit.functions[0]);
  return std::clamp(estimate, kFewRegisters, kMostRegisters);
}

bool has_open_stack(const ir::Unit& lowered) {
  std::vector<std::vector<size_t>> callees(lowered.functions.size());
  std::vector<size_t> callers(lowered.functions.size());
  for (size_t f = 0; f < lowered.functions.size(); ++f) {
    for (const ir::Block& block : lowered.functions[f].blocks) {
      for (const ir::Inst& inst : block.insts) {
        if (inst.op == ir::Op::StackRestore) return true;
        if (inst.op == ir::Op::Call) ++callers[callees[f].emplace_back(inst.attribute.bits())];
      }
    }
  }
  // Takes away the functions that no remaining one calls. Any that are left are in or below a cycle.
  for (std::vector<size_t> uncalled{0}; !uncalled.empty();) {
    const size_t f = uncalled.back();
    uncalled.pop_back();
    for (const size_t callee : callees[f]) {
      if (--callers[callee] == 0) uncalled.push_back(callee);
    }
  }
  return std::ranges::any_of(callers, std::identity());
}

bool calls_routine(const ir::Function& function, ir::RoutineId routine) {
  return std::ranges::any_of(function.blocks, [&](const ir::Block& block) {
    return std::ranges::any_of(block.insts, [&](const ir::Inst& inst) {
      return inst.op == ir::Op::Routine && inst.attribute.as<ir::RoutineUse>().id == routine;
    });
  });
}

}  // namespace

// Each quarter of a multiprocessor has 16,384 registers, which it gives to warps 256 at a time.
uint32_t Demands::threads_in_registers() const {
  return 4 * (16384 / round_up(uint64_t{std::max(registers, 1U)} * ir::kWarpSize, 256)) * ir::kWarpSize;
}

// Our calls keep more on the stack than a GPU's do, and some that it would inline use the stack too.
uint32_t Demands::stack_bytes(uint32_t limit) const {
  return has_open_stack ? 3 * limit : std::min(16 * limit, 4 * limit + (64 << 10));
}

Demands find_demands(const lower::Program& program, size_t kernel, const ir::Unit& prepared,
                     const image::MachineCode& machine_code) {
  const lower::KernelInfo& info = program.kernels()[kernel];
  const auto known = machine_code.registers.find(info.name);
  const bool knows_registers = known != machine_code.registers.end();
  return {.registers = knows_registers ? std::min(known->second, kMostRegisters)
                                       : estimate_registers(info, prepared, machine_code),
          .knows_registers = knows_registers,
          .uses_heap = calls_routine(prepared.functions[0], ir::RoutineId::HeapAllocate),
          .uses_printf = calls_routine(prepared.functions[0], ir::RoutineId::Printf),
          .has_open_stack = is_vigilant() && prepared.uses_stack && has_open_stack(program.lower(kernel))};
}

}  // namespace softwarp::device
