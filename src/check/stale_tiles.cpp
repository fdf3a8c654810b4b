#include "check/stale_tiles.hpp"

#include <algorithm>

#include "check/survey.hpp"

namespace softwarp::check {
namespace {

using ir::Op;

// What a value in a loop is made from.
enum Source : uint8_t { kRound = 1, kTile = 2, kOtherMemory = 4 };

bool is_shared(const ir::Inst& inst, Op op) {
  return inst.op == op && inst.attribute.as<ir::Access>().space == ir::Space::Shared;
}

uint8_t sources_of(const ir::Inst& inst, const std::vector<uint8_t>& sources) {
  if (inst.op == Op::Load) return !may_be_global(inst) ? kOtherMemory : sources[inst.args[1]] & kRound ? kTile : 0;
  uint8_t all = 0;
  for (size_t i = inst.op == Op::Select ? 1 : 0; i < inst.args.size(); ++i) all |= sources[inst.args[i]];
  return all;
}

}  // namespace

const StaleTiles::Loop& StaleTiles::loop_of(const ir::Inst* barrier) {
  const auto [entry, is_new] = loops_.try_emplace(barrier);
  Loop& loop = entry->second;
  if (!is_new) return loop;
  const ir::Function& function = subject_.function;
  const auto has_barrier = [&](const ir::Block& block) { return &block.terminator() == barrier; };
  const ir::Loops loops(function);
  const ir::BlockId header =
      loops.header(ir::block_id(std::ranges::find_if(function.blocks, has_barrier) - function.blocks.begin()));
  if (header == ir::kNoBlock) return loop;
  std::vector<uint8_t> sources(function.value_count());
  for (const ir::Value param : function.blocks[header].params) sources[param] = kRound;
  for (size_t b = header; b <= loops.latch(header); ++b) {
    for (const ir::Inst& inst : function.blocks[b].insts) {
      for (unsigned i = 0; i < inst.result_count; ++i) sources[inst.result(i)] = sources_of(inst, sources);
      if (is_shared(inst, Op::Load)) loop.loads.push_back(inst.site);
      if (is_shared(inst, Op::Store) && sources[inst.args[2]] == kTile && !(sources[inst.args[1]] & kRound))
        loop.tile_stores.push_back(inst.site);
    }
    for (const ir::Edge& edge : function.blocks[b].edges) {
      for (size_t i = 0; edge.to > b && i < edge.args.size(); ++i) {
        sources[function.blocks[edge.to].params[i]] |= sources[edge.args[i]];
      }
    }
  }
  std::ranges::sort(loop.loads);
  return loop;
}

void StaleTiles::check(const Convergence::BlockState& convergence, Races::BlockState& races,
                       const interp::MemoryAccess& access) {
  const Loop& loop = loop_of(convergence.short_barrier);
  if (loop.tile_stores.empty() || !std::ranges::binary_search(loop.loads, access.site())) return;
  const unsigned warp = access.step.warp.index;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    const ShadowPage& page = races.shared.page(address);
    const unsigned cell = address % ShadowPage::kBytes >> page.shift();
    const Stamp& write = page.view(kWrite)[cell];
    const Stamp& read = page.view(kRead)[cell];
    const unsigned writer = write.warp % exec::kMaxWarps;
    // A tile that was loaded a round ahead is read for the first time.
    const bool is_old = read.lanes && read.time > write.time && races.ordering.is_settled(read, warp);
    if (!write.lanes || !is_old || write.lanes & ~convergence.warps[writer].excused) continue;
    if (std::ranges::find(loop.tile_stores, write.site) == loop.tile_stores.end()) continue;
    reporter_.add(Kind::DivergentBarrier, convergence.short_barrier->site, write.site, [&] {
      const Thread reader = thread_of(access.step.warp, lane);
      const Thread leaver{reader.block, writer * exec::kWarpSize + std::countr_zero(write.lanes)};
      Finding finding(Kind::DivergentBarrier, "threads leave a loop of barriers while others still need their loads",
                      {reporter_.event("Barrier reached", reader, convergence.short_barrier->site),
                       reporter_.event("Store, which this round lacks,", leaver, write.site),
                       reporter_.event("Read of an earlier round's value", reader, access.site())});
      return reporter_.about(ir::Space::Shared, address, 1, std::move(finding));
    });
  }
}

}  // namespace softwarp::check
