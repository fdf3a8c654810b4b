#include "device/engine/debugged.hpp"

#include <unistd.h>

#include <algorithm>

#include "check/finding.hpp"
#include "check/options.hpp"
#include "debug/annotate.hpp"
#include "device/engine/monitor.hpp"
#include "device/engine/thread_pool.hpp"
#include "interp/interpreter.hpp"

namespace softwarp::device {
namespace {

using debug::Event;
using debug::Inspector;

// Notes the block in which a launch that nobody watches fails first.
class Witness final : public exec::Audience {
 public:
  unsigned most_workers() const override { return UINT32_MAX; }
  void attend(exec::Block&) override {}
  void launch_failed(const Error& error, const exec::Block* block) override {
    const std::lock_guard lock(mutex_);
    if (block && !replay) replay.emplace(Inspector::Replay{block->index, error});
  }

  std::optional<Inspector::Replay> replay;

 private:
  std::mutex mutex_;
};

debug::Reply has_no_thread(const debug::Request&) { return {.error = "no thread can be looked at here"}; }

}  // namespace

DebuggedKernel::DebuggedKernel(const lower::Program& program, size_t index, lower::Options options,
                               const ir::Unit& plain)
    : program_(program), index_(index), options_(options), plain_(plain) {
  for (uint32_t site = 0; site < plain.sites.size(); ++site) has_brkpt_ |= debug::is_brkpt(plain, site);
}

ObservedKernel& DebuggedKernel::observed() {
  std::call_once(has_lowered_, [&] {
    lower::Options options = options_;
    options.symbols = &symbols_;
    observed_.emplace(program_, index_, options);
  });
  return *observed_;
}

bool DebuggedKernel::needs_inspector(const debug::Orders& orders) {
  if (has_brkpt_ || !orders.watchpoints.empty() || ObservedKernel::is_wanted(program_.kernels()[index_])) return true;
  // Only a unit for observers has the names of inlined functions.
  const bool names_function =
      std::ranges::any_of(orders.breakpoints, [](const auto& each) { return !each.function.empty(); });
  return !debug::Marks(names_function ? observed().unit() : plain_, orders.breakpoints).located().empty();
}

void DebuggedKernel::run(const exec::Launch& launch, const RunPlainly& run_plainly) {
  debug::Agent* const agent = debug::Agent::get({start_thread, end_launches});
  if (!agent) return run_plainly(nullptr);
  const Event launched{.kernel = plain_.functions[0].name,
                       .launch = uint64_t(getpid()) << 40 | launch.grid_id,
                       .grid = debug::triple(launch.grid),
                       .block_size = debug::triple(launch.block)};
  debug::Orders orders = agent->converse(launched, has_no_thread);
  if (needs_inspector(orders)) return inspect(*agent, launch, launched, std::move(orders), std::nullopt);

  Witness witness;
  try {
    run_plainly(&witness);
  } catch (const Error&) {
    if (witness.replay) inspect(*agent, launch, launched, {}, witness.replay);
    throw;
  }
}

void DebuggedKernel::inspect(debug::Agent& agent, const exec::Launch& launch, const Event& launched,
                             debug::Orders orders, const std::optional<Inspector::Replay>& replay) {
  ObservedKernel& kernel = observed();
  const debug::Subject subject{
      program_, program_.kernels()[index_], symbols_, kernel.unit(), interp::function_of(kernel.interpreted()), launch};
  Inspector inspector(agent, subject, launched, std::move(orders), replay);
  const auto stop_at = [&](const check::Finding& finding) {
    if (finding.events.empty()) return inspector.stop_at_finding(finding.text(), std::nullopt);
    const auto [x, y, z] = finding.events[0].thread;
    const debug::Thread thread{debug::triple(finding.events[0].block), (z * launch.block.y + y) * launch.block.x + x};
    inspector.stop_at_finding(finding.text(), thread);
  };
  try {
    kernel.run_inspected(launch, inspector, stop_at);
  } catch (const Error&) {
    if (!replay) throw;
  }
  if (!replay || inspector.has_stopped_at_fault()) return;
  Event fault = launched;
  fault.kind = Event::Kind::Fault;
  fault.message = fmt::format(
      "{}\nThe kernel ran compiled, and its block did not fail a second time. With a breakpoint in it, it is "
      "interpreted from the start.",
      replay->error.what());
  agent.converse(fault, has_no_thread);
}

}  // namespace softwarp::device
