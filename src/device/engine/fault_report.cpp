#include "device/engine/fault_report.hpp"

#include "support/demangle.hpp"

namespace softwarp::device {

std::string describe_fault_place(const ir::Unit& unit, Failure failure, const exec::ResidentBlock* resident,
                                 bool is_between_turns) {
  std::string text = fmt::format(" in kernel {}", demangle(unit.functions[0].name));
  if (!resident) return text;
  const exec::Block& block = resident->block();
  text += fmt::format(", block ({},{},{})", block.index.x, block.index.y, block.index.z);
  if (failure != Failure::Deadlock && !is_between_turns) {
    text += fmt::format(", warp {}", block.running->index);
    const bool is_exact = resident->code()->places_accesses || failure != Failure::IllegalAddress;
    if (block.site) text += fmt::format(", {} {}", is_exact ? "at" : "near", unit.describe(block.site));
  }
  if (failure == Failure::Deadlock || failure == Failure::Timeout)
    text += resident->scheduler().describe_waits([&](uint32_t site) { return unit.describe(site); });
  return text;
}

}  // namespace softwarp::device
