#include "profile/profiler.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>

#include "interp/memory_access.hpp"
#include "ir/mma_layout.hpp"
#include "profile/async_counts.hpp"
#include "profile/coverage_counter.hpp"
#include "profile/profile.hpp"
#include "support/demangle.hpp"
#include "support/error.hpp"
#include "support/journal.hpp"

namespace softwarp::profile {
namespace {

using exec::kWarpSize;
using exec::Mask;
using interp::MemoryAccess;

const std::string& folder() {
  static const std::string& path = *new std::string(std::getenv(kFolderVariable) ? std::getenv(kFolderVariable) : "");
  return path;
}

bool wants_coverage() {
  static const bool is_wanted = std::getenv(kCoverageVariable);
  return is_wanted;
}

struct Opcode {
  Counter kind = kInteger;
  unsigned flops = 0;  // for each lane
  bool is_branch = false;
};

Opcode classify(std::string_view text) {
  const std::string name = fmt::format(" {} ", text.substr(0, text.find('.')));
  const auto is_among = [&](std::string_view names) { return names.find(name) != std::string_view::npos; };
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (is_among(" bra brx call ret exit trap ")) return {kControl, 0, is_among(" bra ")};
  if (is_among(" bar barrier mbarrier membar fence shfl vote match redux elect activemask nanosleep setmaxnreg "
               "griddepcontrol clusterlaunchcontrol "))
    return {kSync};
  if (has("ld.param") || has("st.param") || is_among(" mov selp slct cvta mapa getctarank prmt movmatrix "))
    return {kMove};
  if (is_among(" mma ") || has("wmma.mma")) return {kMatrix};
  if (is_among(" ld ldu st atom red cp ldmatrix stmatrix wmma tex tld4 suld sust sured prefetch tensormap "))
    return {kMemory};
  if (is_among(" cvt ")) return {kConversion};
  if (!has("f16") && !has("f32") && !has("f64")) return {kInteger};
  const unsigned each = is_among(" fma mad ") ? 2 : is_among(" add sub mul div rcp sqrt rsqrt sin cos lg2 ex2 tanh ");
  return {kFloat, has("x2") ? 2 * each : each};
}

// The distinct pieces of `unit` bytes in which these lanes' accesses start.
std::span<uint64_t> distinct(const MemoryAccess& access, Mask lanes, unsigned unit, uint64_t (&pieces)[kWarpSize]) {
  uint64_t* end = pieces;
  for (const unsigned lane : exec::LanesOf(lanes)) *end++ = access.addresses[lane] / unit;
  std::sort(pieces, end);
  return {pieces, std::unique(pieces, end)};
}

void count_sectors(const MemoryAccess& access, Counts& counts) {
  uint64_t pieces[kWarpSize];
  ++counts[kGlobalRequests];
  counts[kSectors] += distinct(access, access.lanes, kSectorBytes, pieces).size();
  const uint64_t bytes = distinct(access, access.lanes, access.bytes, pieces).size() * access.bytes;
  counts[kNeededSectors] += (bytes + kSectorBytes - 1) / kSectorBytes;
}

// The 32 banks give a word each at a time, so accesses of 8 bytes go by half warps, and those of 16 by quarters.
void count_bank_conflicts(const MemoryAccess& access, Counts& counts) {
  const unsigned unit = std::max(access.bytes, 4U);
  const unsigned together = kWarpSize * 4 / unit;
  ++counts[kSharedRequests];
  for (unsigned first = 0; first < kWarpSize; first += together) {
    uint64_t pieces[kWarpSize];
    unsigned depths[kWarpSize] = {};
    unsigned deepest = 1;
    for (const uint64_t piece :
         distinct(access, access.lanes & exec::kAllLanes >> (kWarpSize - together) << first, unit, pieces)) {
      deepest = std::max(deepest, ++depths[piece % together]);
    }
    counts[kBankConflicts] += deepest - 1;
  }
}

class Profiler final : public exec::Observer {
 public:
  explicit Profiler(const ir::Unit& unit) : unit_(unit), opcodes_(unit.strings.size()), sites_(unit.sites.size()) {}

  Mask before(const exec::Step& step) override {
    const ir::Inst& inst = step.inst;
    Counts& counts = sites_[inst.site];
    if (inst.op == ir::Op::Note && inst.attribute.as<ir::NoteKind>() == ir::NoteKind::Instruction) {
      count_instruction(step, counts);
      coverage_.count(step);
    } else if (interp::is_access(inst) && !inst.attribute.as<ir::Access>().internal) {
      interp::for_each_space(step, [&](const MemoryAccess& access) {
        if (access.mode.async && access.is_shared()) {
          ++counts[kAsyncOperations];
          counts[kAsyncBytes] += uint64_t{access.bytes} * std::popcount(access.lanes);
        }
        if (access.is_shared()) count_bank_conflicts(access, counts);
        if (access.mode.space == ir::Space::Global) count_sectors(access, counts);
      });
    } else if (inst.op == ir::Op::Mma) {
      const auto shape = inst.attribute.as<ir::MmaShape>();
      if (shape.d != ir::Element::S32)
        counts[kFlops] += 2 * ir::product_count(shape) * shape.m * ir::kMmaColumns * shape.k;
    }
    return step.lanes;
  }

  exec::AsyncObserver* async_observer() override { return &async_; }

  Recording result(const exec::Launch& launch) const {
    const Shape shape{{launch.grid.x, launch.grid.y, launch.grid.z},
                      {launch.block.x, launch.block.y, launch.block.z},
                      launch.dynamic_shared_bytes};
    KernelProfile kernel{1, {{shape, 1}}};
    for (size_t i = 0; i < sites_.size(); ++i) {
      if (std::ranges::none_of(sites_[i], std::identity())) continue;
      const ir::Site& site = unit_.sites[i];
      const auto& strings = unit_.strings;
      kernel.lines[site.source_line ? Line{strings[site.source_file], site.source_line}
                                    : Line{strings[site.module], site.ptx_line, strings[site.opcode]}] += sites_[i];
      std::set<Line> callers;
      for (const ir::SourceFrame& frame : unit_.trace(site)) {
        const bool is_own = frame.file == site.source_file && frame.line == site.source_line;
        if (frame.line && !frame.is_library && !is_own) callers.insert({strings[frame.file], frame.line});
      }
      for (const Line& caller : callers) kernel.calls[caller] += sites_[i];
    }
    return {{{demangle(unit_.functions[0].name), kernel}}, wants_coverage() ? coverage_.result() : Coverage()};
  }

 private:
  void count_instruction(const exec::Step& step, Counts& counts) {
    const uint32_t text = unit_.sites[step.inst.site].opcode;
    std::optional<Opcode>& opcode = opcodes_[text];
    if (!opcode) opcode = classify(unit_.strings[text]);
    const Mask guarded = interp::taking_part(step);
    ++counts[opcode->kind];
    counts[kActiveLanes] += std::popcount(opcode->is_branch ? step.lanes : guarded);
    counts[kFlops] += uint64_t{opcode->flops} * std::popcount(guarded);
    counts[kBranches] += opcode->is_branch;
    counts[kDivergentBranches] += opcode->is_branch && guarded && guarded != step.lanes;
  }

  const ir::Unit& unit_;
  std::vector<std::optional<Opcode>> opcodes_;
  std::vector<Counts> sites_;
  AsyncCounts async_{sites_};
  CoverageCounter coverage_{unit_};
};

}  // namespace

bool is_on() { return !folder().empty(); }

void list_lines(const lower::Program& program) {
  static std::mutex mutex;
  // A program's address may be used again, so its size and first kernel help to tell it from others.
  static auto& listed = *new std::set<std::tuple<const void*, size_t, std::string>>;
  const std::lock_guard lock(mutex);
  if (!wants_coverage() || !listed.emplace(&program, program.text_bytes(), program.kernels()[0].name).second) return;
  for (size_t kernel = 0; kernel < program.kernels().size(); ++kernel) {
    try {
      const ir::Unit unit = program.lower(kernel, {.observed = true});
      append_to_journal(folder(), to_json({.coverage = CoverageCounter(unit).result()}));
    } catch (const Error& error) {
      report(fmt::format("the coverage lacks kernel {}: {}", demangle(program.kernels()[kernel].name), error.what()));
    }
  }
}

void profile_launch(const ir::Unit& unit, const exec::Launch& launch, const std::function<void(exec::Observer&)>& run) {
  Profiler profiler(unit);
  run(profiler);
  append_to_journal(folder(), to_json(profiler.result(launch)));
}

}  // namespace softwarp::profile
