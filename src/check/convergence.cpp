#include "check/convergence.hpp"

#include <algorithm>
#include <utility>

#include "ir/cfg.hpp"

namespace softwarp::check {

using exec::LanesOf;
using exec::Mask;

namespace {

void note(std::array<const ir::Inst*, exec::kWarpSize>& last, Mask lanes, const ir::Inst* inst) {
  if (lanes == exec::kAllLanes) return last.fill(inst);
  for (const unsigned lane : LanesOf(lanes)) last[lane] = inst;
}

}  // namespace

void Convergence::BlockState::start(const exec::Block& block) {
  warps.assign(block.warp_count, {});
  short_barrier = nullptr;
  for (auto& each : arrivals) each.clear();
}

void Convergence::note_access(BlockState& block, const interp::MemoryAccess& access) {
  if (!access.is_shared() && access.op() == ir::Op::Load) return;
  BlockState::WarpState& warp = block.warps[access.step.warp.index];
  note(access.is_shared() ? warp.last_shared_access : warp.last_global_store, access.lanes, &access.step.inst);
}

void Convergence::note_suspension(BlockState& block, const exec::Step& step) {
  block.suspension = &step.inst;
  for (const unsigned lane : LanesOf(step.lanes)) block.warps[step.warp.index].last_wait[lane] = step.inst.site;
}

void Convergence::note_arrival(BlockState& block, const exec::Warp& warp, Mask lanes, unsigned barrier,
                               bool is_aligned) {
  BlockState::WarpState& state = block.warps[warp.index];
  for (auto* last : {&state.last_shared_access, &state.last_global_store}) note(*last, lanes, nullptr);
  block.arrivals[barrier].push_back({block.suspension, thread_of(warp, std::countr_zero(lanes)), is_aligned});
}

void Convergence::report_mask(const exec::Warp& warp, unsigned lane, uint32_t site, Mask members, const char* problem,
                              Mask culprits) {
  reporter_.add(Kind::WrongMask, site, 0, [&] {
    return Finding(Kind::WrongMask, problem,
                   {reporter_.event(fmt::format("Use of the mask {:#010x}", members), thread_of(warp, lane), site)},
                   fmt::format("The lanes in question are {:#010x}.", culprits));
  });
}

void Convergence::check_mask(const exec::Step& step) {
  const auto* members = static_cast<const Mask*>(step.args[0]);
  for (Mask left = step.lanes; left;) {
    const unsigned first = std::countr_zero(left);
    Mask alike = 0;
    for (unsigned lane = 0; lane < exec::kWarpSize; ++lane) alike |= Mask{members[lane] == members[first]} << lane;
    alike &= left;
    left &= ~alike;
    if (const Mask unnamed = alike & ~members[first]) {
      report_mask(step.warp, std::countr_zero(unnamed), step.inst.site, members[first],
                  "a lane is missing from its own mask", unnamed);
    } else if (const Mask differing = members[first] & step.lanes & ~alike) {
      report_mask(step.warp, first, step.inst.site, members[first], "the mask names lanes that use another", differing);
    }
  }
}

void Convergence::report_absent_lanes(const BlockState& block, const exec::Warp& warp, Mask came) {
  const unsigned lane = std::countr_zero(came);
  const Mask members = warp.mailbox[0].b32[lane];
  report_mask(warp, lane, block.warps[warp.index].last_wait[lane], members, "the mask names lanes that never come",
              members & warp.live & ~came);
}

// Whether an access lies on a path from a barrier, without going round a loop.
Convergence::Path Convergence::path_between(const ir::Inst* barrier, const ir::Inst* access) {
  if (!access) return Path::None;
  const auto [entry, is_new] = paths_.try_emplace({barrier, access}, Path::None);
  if (!is_new) return entry->second;
  const std::vector<ir::Block>& blocks = subject_.function.blocks;
  const ir::Loops loops(subject_.function);
  ir::BlockId loop = ir::kNoBlock;
  std::vector<bool> is_reached(blocks.size());
  for (auto id = ir::BlockId(0); id < blocks.size(); id = ir::BlockId(id + 1)) {
    const ir::Block& block = blocks[id];
    if (access >= block.insts.data() && access <= &block.terminator()) {
      if (is_reached[id]) entry->second = loops.contains(loop, id) ? Path::Straight : Path::OutOfLoop;
      break;
    }
    if (barrier == &block.terminator()) loop = loops.header(id);
    if (!is_reached[id] && barrier != &block.terminator()) continue;
    for (const ir::Edge& edge : block.edges) is_reached[edge.to] = true;
  }
  return entry->second;
}

void Convergence::check_barrier(BlockState& state, const exec::Block& block, unsigned barrier, bool is_for_all) {
  std::vector<Arrival>& arrivals = state.arrivals[barrier];
  const Arrival first = arrivals.front();
  const auto report = [&](const Arrival& one, const char* message, const char* what, Thread thread, uint32_t site) {
    reporter_.add(Kind::DivergentBarrier, one.barrier->site, site, [&] {
      return Finding(
          Kind::DivergentBarrier, message,
          {reporter_.event("Barrier reached", one.thread, one.barrier->site), reporter_.event(what, thread, site)});
    });
  };
  // With a count of threads, it is only each warp that must agree on the instruction.
  const std::vector<ir::Site>& sites = subject_.unit.sites;
  std::array<const Arrival*, exec::kMaxWarps> leaders{};
  for (const Arrival& each : arrivals) {
    const Arrival*& leader = leaders[is_for_all ? 0 : each.thread.index / exec::kWarpSize];
    if (!each.is_aligned) continue;
    if (!leader) leader = &each;
    if (sites[leader->barrier->site].original == sites[each.barrier->site].original) continue;
    report(*leader, "threads wait at different barriers", "Another reached", each.thread, each.barrier->site);
  }
  arrivals.clear();

  // A thread may return before a barrier, or leave its loop and write out a result, but not go round it and work on.
  for (unsigned w = 0; is_for_all && first.is_aligned && w < block.warp_count; ++w) {
    BlockState::WarpState& warp = state.warps[w];
    for (const unsigned lane : LanesOf(~block.warps[w].live & ~warp.excused)) {
      const ir::Inst* shared = warp.last_shared_access[lane];
      const ir::Inst* store = warp.last_global_store[lane];
      const ir::Inst* later = path_between(first.barrier, shared) != Path::None      ? shared
                              : path_between(first.barrier, store) == Path::Straight ? store
                                                                                     : nullptr;
      if (!later) continue;
      report(first, "threads go past a barrier that others wait at", "Later access, without the barrier,",
             thread_of(block.warps[w], lane), later->site);
    }
    warp.excused = ~block.warps[w].live;
    if (warp.excused) state.short_barrier = first.barrier;
  }
}

}  // namespace softwarp::check
