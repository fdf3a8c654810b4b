#include "device/engine/variant.hpp"

#include "device/engine/monitor.hpp"
#include "interp/interpreter.hpp"
#include "support/demangle.hpp"
#include "support/host/processor.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// Rough costs in nanoseconds. Only their ratios matter.
constexpr double kInterpretInstruction = 5;
constexpr double kLoadFromCache = 1e6;
constexpr double kCompileKernel = 10e6;
constexpr double kCompileInstruction = 150e3;
constexpr double kCompileInstructionQuickly = 50e3;
// A guess at how often a kernel with loops repeats itself, before any of it has run.
constexpr double kLoopRounds = 64;
// Instructions. Smaller kernels are soon compiled in full.
constexpr size_t kFewestForTwoTiers = 3000;

const char* why_unusual(const exec::WaitPoint& point) {
  using Kind = ir::Wait::Kind;
  if (point.suits_rounds()) return "only some threads of a warp wait";
  switch (point.wait.kind) {
    case Kind::Poll:
    case Kind::PollInBlock: return "a loop polls";
    case Kind::Phase: return "threads wait for an mbarrier";
    case Kind::Warp: return "threads wait for others of their warp";
    case Kind::Turn:
    case Kind::Block: break;
  }
  return point.wait.whole_block ? "threads only arrive at a barrier"
                                : "a barrier is numbered or has a count of threads";
}

}  // namespace

PreparedKernel::PreparedKernel(ir::Unit unit) : unit_(std::move(unit)) {
  for (size_t b = 0; b < function().blocks.size(); ++b) {
    const ir::Block& block = function().blocks[b];
    instructions_ += block.insts.size();
    has_loops_ |= !block.edges.empty() && block.edges[0].to <= b;
    for (const ir::Inst& inst : block.insts) {
      const auto which = inst.attribute.as<ir::Special>();
      reads_precision_ |=
          inst.op == ir::Op::Special &&
          (which == ir::Special::Significand || which == ir::Special::ExponentMin || which == ir::Special::ExponentMax);
    }
  }
}

const exec::Code& PreparedKernel::interpreted() {
  std::call_once(translated_, [&] { interpreted_ = interp::translate(function()); });
  return *interpreted_;
}

jit::Tier Variant::next_tier() const {
  const size_t size = kernel_->instructions();
  const bool gains = settings().engine == Engine::Auto && size >= kFewestForTwoTiers && size <= jit::kHugeKernel;
  return settings().engine == Engine::Quick || (gains && !compiled_) ? jit::Tier::Quick : jit::Tier::Full;
}

void Variant::adopt(std::unique_ptr<exec::Code> code, jit::Tier tier) {
  if (!code) return;
  compiled_ = owned_.emplace_back(std::move(code)).get();
  has_last_tier_ = tier == jit::Tier::Full || settings().engine == Engine::Quick;
}

void Variant::consult_cache() {
  if (has_consulted_cache_) return;
  const host::FloatEnvironment exact;
  const std::lock_guard lock(mutex_);
  if (has_consulted_cache_) return;
  const auto load = [&](jit::Tier tier) { adopt(jit::load_cached(kernel_->function(), specialization_, tier), tier); };
  if (settings().engine != Engine::Quick) load(jit::Tier::Full);
  if (!compiled_ && next_tier() == jit::Tier::Quick) load(jit::Tier::Quick);
  has_consulted_cache_ = true;
}

void Variant::compile() {
  consult_cache();
  const host::FloatEnvironment exact;
  const std::lock_guard lock(mutex_);
  const jit::Tier tier = next_tier();
  if (!has_last_tier_) adopt(jit::compile(kernel_->function(), specialization_, tier), tier);
}

void Variant::get_ready(const exec::Launch& launch) {
  if (compiled_ || settings().engine == Engine::Interp) return;
  if (compiles_at_once(settings().engine)) {
    const MonitoredCompile monitored(kernel_->function().name);
    return compile();
  }
  const double warps = double(launch.grid.volume()) * specialization_.warps();
  const double work = warps * double(kernel_->instructions()) * (kernel_->has_loops() ? kLoopRounds : 1);
  if (work * kInterpretInstruction > kLoadFromCache) consult_cache();
}

const exec::Code& Variant::current() {
  const exec::Code* compiled = compiled_;
  return compiled ? *compiled : kernel_->interpreted();
}

void Variant::account(const exec::Code&, std::chrono::nanoseconds time, uint64_t blocks, uint64_t left) {
  if (has_last_tier_ || settings().engine != Engine::Auto) return;
  const auto spent = double(spent_nanoseconds_ += time.count());
  if (is_queued_) return;
  // The first blocks run on cold caches, and would foretell too much.
  const double foreseen = spent > kLoadFromCache ? spent + double(time.count()) / double(blocks) * double(left) : 0;
  if (foreseen > kLoadFromCache) consult_cache();
  const double each = next_tier() == jit::Tier::Quick ? kCompileInstructionQuickly : kCompileInstruction;
  const double cost = kCompileKernel + each * double(kernel_->instructions());
  if (has_last_tier_ || foreseen < cost / 2 || is_queued_.exchange(true)) return;
  try {
    queue_compilation(weak_from_this());
  } catch (const Error& error) {
    report_failure(error);
  }
}

void Variant::note_unusual_wait(const exec::WaitPoint& point) {
  if (has_told_of_wait_.exchange(true)) return;
  report(fmt::format("kernel {} left the fast path at {}, where {}", demangle(kernel_->function().name),
                     kernel_->unit().describe(point.site), why_unusual(point)));
}

void Variant::compile_in_background() noexcept {
  try {
    compile();
    is_queued_ = false;
  } catch (const std::exception& error) {
    report_failure(error);
  }
}

void Variant::report_failure(const std::exception& error) const {
  report(fmt::format("kernel {} stays in {}: {}", demangle(kernel_->function().name),
                     compiled_ ? "quickly compiled code" : "the interpreter", error.what()));
}

std::chrono::nanoseconds Variant::worth() const {
  return std::chrono::nanoseconds(settings().cache ? spent_nanoseconds_.load() : 0);
}

}  // namespace softwarp::device
