#include "device/engine/fault_report.hpp"

#include <algorithm>

#include "check/options.hpp"
#include "device/engine/culprit.hpp"
#include "support/names.hpp"
#include "support/text_file.hpp"

namespace softwarp::device {
namespace {

std::string text_of(exec::Dim3 index) { return fmt::format("({},{},{})", index.x, index.y, index.z); }

std::string describe_callers(const ir::Unit& unit, const ir::Site& site) {
  std::string text;
  bool is_past_own = false;
  for (const ir::SourceFrame& frame : unit.trace(site)) {
    if (is_past_own && frame.line && !frame.is_library)
      text += fmt::format("\n    called from {}:{}", tidy_line(unit.strings[frame.file]), frame.line);
    is_past_own |= frame.file == site.source_file && frame.line == site.source_line;
  }
  return text;
}

std::string describe_warp(const ir::Unit& unit, Failure failure, const exec::Code& code, const exec::Block& block) {
  const bool is_wild = failure == Failure::IllegalAddress || failure == Failure::MisalignedAddress;
  const bool is_sought = !block.observer && (is_wild || failure == Failure::Trap);
  const std::optional<Culprit> culprit = is_sought ? find_culprit(unit, block, failure) : std::nullopt;
  const uint32_t site = culprit ? culprit->site : block.site;
  const bool is_exact = culprit || code.places_accesses || failure != Failure::IllegalAddress;
  std::string text = fmt::format(", warp {}", culprit ? culprit->thread / exec::kWarpSize : block.running->index);
  if (site) text += fmt::format(", {} {}", is_exact ? "at" : "near", tidy_line(unit.describe(site)));
  if (site) text += describe_callers(unit, unit.sites[site]);
  if (culprit) {
    text += fmt::format("\n  {} by thread {} ({})", culprit->deed,
                        text_of(exec::thread_index(block.launch->block, culprit->thread)),
                        unit.strings[unit.sites[site].opcode]);
  } else if (site && is_wild && is_exact) {
    text += fmt::format("\n  The instruction is {}.", unit.strings[unit.sites[site].opcode]);
  }
  if (is_wild && !check::options().is_on)
    text +=
        "\n  Run the program with `softwarp check` to find the first bad access, and the buffer that it was meant for.";
  return text;
}

std::string name_of(const exec::Block& block) { return "block " + text_of(block.index); }

std::string describe_waits(const ir::Unit& unit, const exec::ResidentCluster& resident, const exec::Block& block) {
  return resident.scheduler(block).describe_waits(unit) + resident.cluster().describe_mbarriers(block);
}

}  // namespace

std::string describe_fault_place(const ir::Unit& unit, Failure failure, const exec::ResidentCluster* resident,
                                 bool is_between_turns) {
  std::string text = fmt::format(" in kernel {}", short_name(unit.functions[0].name));
  if (!resident) return text;
  const exec::Cluster& cluster = resident->cluster();
  const auto has_ended = [&](const exec::Block* each) { return cluster.has_ended(*each); };
  const bool is_stuck = failure == Failure::Deadlock || is_between_turns;
  const exec::Block& block = is_stuck ? **std::ranges::find_if_not(cluster.blocks(), has_ended) : *cluster.running;
  text += ", " + name_of(block);
  if (!is_stuck) text += describe_warp(unit, failure, *resident->code(), block);
  if (failure != Failure::Deadlock && failure != Failure::Timeout) return text;
  text += describe_waits(unit, *resident, block);
  for (const exec::Block* other : cluster.blocks()) {
    if (other == &block || has_ended(other)) continue;
    text += fmt::format("\nand in {} of its cluster{}", name_of(*other), describe_waits(unit, *resident, *other));
  }
  return text;
}

}  // namespace softwarp::device
