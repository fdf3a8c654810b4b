#include "profile/coverage_counter.hpp"

#include <algorithm>
#include <set>

#include "interp/memory_access.hpp"

namespace softwarp::profile {
namespace {

std::set<uint32_t> conditional_branches(const ir::Unit& unit) {
  std::set<uint32_t> sites;
  for (const ir::Function& function : unit.functions) {
    for (const ir::Block& block : function.blocks) {
      for (const ir::Inst& inst : block.insts) {
        const bool starts_instruction = inst.op == ir::Op::Note && inst.attribute == ir::NoteKind::Instruction;
        if (!starts_instruction || function.is_constant(inst.args[0])) continue;
        const ir::Site& site = unit.sites[inst.site];
        if (unit.strings[site.opcode].starts_with("bra")) sites.insert(site.original);
      }
    }
  }
  return sites;
}

}  // namespace

void CoverageCounter::count(const exec::Step& step) {
  Count& count = sites_[unit_.sites[step.inst.site].original];
  count.threads += std::popcount(step.lanes);
  count.guarded += std::popcount(interp::taking_part(step));
}

Coverage CoverageCounter::result() const {
  const std::set<uint32_t> branches = conditional_branches(unit_);
  Coverage coverage;
  for (uint32_t i = 1; i < sites_.size(); ++i) {
    if (unit_.sites[i].original != i) continue;
    const auto [threads, guarded] = sites_[i];
    bool is_innermost = true;
    for (uint32_t at = unit_.sites[i].frame; at; at = unit_.frames[at].inlined_at) {
      const ir::SourceFrame& frame = unit_.frames[at];
      if (frame.line && !frame.is_library) {
        LineCoverage& line = coverage[unit_.strings[frame.file]][frame.line];
        line.runs = std::max(line.runs, threads);
        if (is_innermost && branches.contains(i)) line.branches.push_back({guarded, threads - guarded});
      }
      is_innermost = false;
    }
  }
  return coverage;
}

}  // namespace softwarp::profile
