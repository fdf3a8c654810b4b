#include "debug/threads.hpp"

#include <algorithm>

#include "debug/annotate.hpp"

namespace softwarp::debug {
namespace {

using exec::LanesOf;
using ir::NoteKind;

uint64_t lane_of(const void* values, ir::Type type, unsigned lane) {
  const auto* lanes = static_cast<const exec::Lanes*>(values);
  switch (type) {
    case ir::Type::B1: return lanes->b1 >> lane & 1;
    case ir::Type::B16: return lanes->b16[lane];
    case ir::Type::B32: return lanes->b32[lane];
    case ir::Type::B64: break;
  }
  return lanes->b64[lane];
}

}  // namespace

void Threads::add(exec::Block& block) {
  residents_.push_front({&block, std::vector<ThreadState>(size_t{block.warp_count} * exec::kWarpSize)});
}

void Threads::remove(const exec::Block& block) {
  residents_.remove_if([&](const Resident& each) { return each.block == &block; });
}

ThreadState* Threads::of(const exec::Warp& warp) {
  if (residents_.front().block != warp.block)
    residents_.splice(residents_.begin(), residents_, std::ranges::find(residents_, warp.block, &Resident::block));
  return &residents_.front().threads[size_t{warp.index} * exec::kWarpSize];
}

bool Threads::record(const exec::Step& step) {
  if (step.inst.op != ir::Op::Note) return false;
  const auto kind = step.inst.attribute.as<NoteKind>();
  if (kind != kEntered && kind != kReturned && kind != kWritten) return false;
  ThreadState* const threads = of(step.warp);
  if (kind == kReturned) {
    for (const unsigned lane : LanesOf(step.lanes)) threads[lane].stack.pop_back();
    return true;
  }
  const auto number = uint32_t(subject_.function.bits(step.inst.args[1]));
  const ir::Type type = subject_.function.type(step.inst.args[2]);
  for (const unsigned lane : LanesOf(step.lanes)) {
    const uint64_t value = lane_of(step.args[2], type, lane);
    std::vector<CallFrame>& stack = threads[lane].stack;
    if (kind == kWritten) {
      stack.back().registers[number] = value;
    } else {
      stack.push_back({number, uint32_t(value)});
      stack.back().registers.resize(subject_.symbols.functions[number].registers.size());
    }
  }
  return true;
}

void Threads::set_wait(const exec::Warp& warp, exec::Mask lanes, std::optional<ir::Wait::Kind> wait) {
  ThreadState* const threads = of(warp);
  for (const unsigned lane : LanesOf(lanes)) threads[lane].wait = wait;
}

bool Threads::is_live(Thread thread) const {
  return std::ranges::any_of(residents_, [&](const Resident& each) {
    return triple(each.block->index) == thread.block &&
           each.block->warps[thread.index / exec::kWarpSize].live >> thread.index % exec::kWarpSize & 1;
  });
}

const Threads::Resident& Threads::resident_of(Thread thread) const {
  const auto [x, y, z] = thread.block;
  for (const Resident& each : residents_) {
    if (triple(each.block->index) == thread.block && thread.index < subject_.launch.block.volume()) return each;
  }
  fail(Failure::InvalidInput, "block ({},{},{}) is not running; a breakpoint's condition can stop in it", x, y, z);
}

std::vector<Frame> Threads::frames(const ThreadState& thread) const {
  const ir::Unit& unit = subject_.unit;
  std::vector<Frame> frames;
  for (size_t level = thread.stack.size(); level-- > 0;) {
    const CallFrame& activation = thread.stack[level];
    if (!activation.site) continue;
    const ir::Site& site = unit.sites[activation.site];
    const size_t first = frames.size();
    for (uint32_t at = site.frame; at; at = unit.frames[at].inlined_at) {
      const ir::SourceFrame& source = unit.frames[at];
      frames.push_back({.function = unit.strings[source.function],
                        .file = unit.strings[source.file],
                        .line = source.line,
                        .module = unit.strings[site.module],
                        .module_key = uint64_t(subject_.symbols.functions[activation.function].module_text.data()),
                        .ptx_line = site.ptx_line,
                        .activation = uint32_t(level),
                        .is_library = source.is_library});
    }
    for (size_t i = first; i < frames.size(); ++i) frames[i].inline_depth = frames.size() - 1 - i;
  }
  return frames;
}

}  // namespace softwarp::debug
