#include "device/engine/fault_report.hpp"

#include <algorithm>

#include "support/demangle.hpp"

namespace softwarp::device {
namespace {

std::string name_of(const exec::Block& block) {
  return fmt::format("block ({},{},{})", block.index.x, block.index.y, block.index.z);
}

std::string describe_waits(const ir::Unit& unit, const exec::ResidentCluster& resident, const exec::Block& block) {
  return resident.scheduler(block).describe_waits(unit) + resident.cluster().describe_mbarriers(block);
}

}  // namespace

std::string describe_fault_place(const ir::Unit& unit, Failure failure, const exec::ResidentCluster* resident,
                                 bool is_between_turns) {
  std::string text = fmt::format(" in kernel {}", demangle(unit.functions[0].name));
  if (!resident) return text;
  const exec::Cluster& cluster = resident->cluster();
  const auto has_ended = [&](const exec::Block* each) { return cluster.has_ended(*each); };
  const bool is_stuck = failure == Failure::Deadlock || is_between_turns;
  const exec::Block& block = is_stuck ? **std::ranges::find_if_not(cluster.blocks(), has_ended) : *cluster.running;
  text += ", " + name_of(block);
  if (!is_stuck) {
    text += fmt::format(", warp {}", block.running->index);
    const bool is_exact = resident->code()->places_accesses || failure != Failure::IllegalAddress;
    if (block.site) text += fmt::format(", {} {}", is_exact ? "at" : "near", unit.describe(block.site));
  }
  if (failure != Failure::Deadlock && failure != Failure::Timeout) return text;
  text += describe_waits(unit, *resident, block);
  for (const exec::Block* other : cluster.blocks()) {
    if (other == &block || has_ended(other)) continue;
    text += fmt::format("\nand in {} of its cluster{}", name_of(*other), describe_waits(unit, *resident, *other));
  }
  return text;
}

}  // namespace softwarp::device
