#include "check/checked_kernel.hpp"

#include <algorithm>
#include <list>

#include "check/options.hpp"
#include "check/remarks.hpp"
#include "interp/interpreter.hpp"
#include "support/names.hpp"
#include "support/settings.hpp"

namespace softwarp::check {
namespace {

// Smaller launches are checked on one thread, so that their reports name the same threads in every run.
constexpr uint64_t kThreadsForWorker = 4096;

// Under --fast.
class BoundsProbes final : public exec::Probes {
 public:
  BoundsProbes(const Probed& probed, Bounds& bounds) : probed_(probed), bounds_(bounds) {}

  void probe(const exec::RoutineCall& call) override {
    const ProbedStep probed(probed_, call, false);
    interp::for_each_space(probed.step(), [&](const interp::MemoryAccess& access) { bounds_.refuse(access); });
  }

 private:
  const Probed& probed_;
  Bounds& bounds_;
};

class Workers final : public exec::Audience {
 public:
  Workers(LaunchState& launch, const Probed* probed, const Screen::Kernel* screened)
      : launch_(launch), probed_(probed), screened_(screened) {}

  unsigned most_workers() const override { return launch_.workers; }

  void attend(exec::Block& prototype) override {
    std::list<Worker> added;
    Worker& worker = added.emplace_back(launch_);
    if (options().is_fast) {
      prototype.probes = &worker.bounds.emplace(*probed_, worker.globals.bounds);
    } else {
      worker.checker = make_checker(launch_, worker.globals, nullptr);
      prototype.observer = worker.checker.get();
      if (screened_) prototype.probes = &worker.screen.emplace(launch_, worker.globals, *screened_, prototype);
    }
    const std::lock_guard lock(mutex_);
    workers_.splice(workers_.end(), added);
  }

  std::vector<Touch> footprint() const {
    Footprint all(0);
    for (const Worker& worker : workers_) all.add(worker.globals.footprint);
    return all.take();
  }

  // For an error that has ended the launch.
  void report_end(const Error& error) const {
    const Failure failure = error.failure();
    const bool is_wild = failure == Failure::IllegalAddress || failure == Failure::MisalignedAddress;
    // A probe has reported the access already.
    if (failure < Failure::IllegalAddress || (options().is_fast && is_wild && launch_.reporter.total())) return;
    const auto has_explained = [](const Worker& each) {
      return each.checker && each.checker->has_explained_deadlock();
    };
    if (failure == Failure::Deadlock && std::ranges::any_of(workers_, has_explained)) return;
    const std::optional<Checker::Stop> stop = stop_for(failure);
    Kind kind = failure == Failure::Timeout || failure == Failure::Deadlock ? Kind::Deadlock : Kind::Fault;
    if (options().is_fast && is_wild) kind = failure == Failure::IllegalAddress ? Kind::OutOfBounds : Kind::Misaligned;
    if (stop) kind = stop->kind;
    launch_.reporter.add(kind, 0, 0, [&] {
      const char* message =
          failure == Failure::Deadlock ? "no thread of the block can go on" : "the kernel was stopped";
      Finding finding(kind, message, {}, error.what());
      if (stop) finding.events.push_back(launch_.reporter.event(stop->what, stop->thread, stop->site));
      return finding;
    });
  }

 private:
  struct Worker {
    explicit Worker(LaunchState& launch) : globals(launch) {}

    GlobalAccesses globals;
    std::unique_ptr<Checker> checker;
    std::optional<Screen> screen;
    std::optional<BoundsProbes> bounds;
  };

  std::optional<Checker::Stop> stop_for(Failure failure) const {
    for (const Worker& worker : workers_) {
      for (const Checker* checker :
           {worker.screen ? worker.screen->judge() : nullptr, static_cast<const Checker*>(worker.checker.get())}) {
        if (const auto stop = checker ? checker->stop_for(failure) : std::nullopt) return stop;
      }
    }
    return std::nullopt;
  }

  LaunchState& launch_;
  const Probed* probed_;
  const Screen::Kernel* screened_;
  std::mutex mutex_;
  std::list<Worker> workers_;
};

Clearance clearance_for(const LaunchState& launch, Roots::Set roots) {
  const std::optional<Region> region = launch.allocation_of(roots);
  if (!region || region->is_transient) return {};
  if (options().is_fast) return {region->address, region->bytes};
  // A load there must be of no concern to any race, in this launch or with another stream or the host.
  if (launch.may_write(*region) || has_streams() || region->is_host_visible) return {};
  return {region->address, written_end(*region) - region->address};
}

// A launch's parameters, with room for clearances after them.
class Parameters {
 public:
  Parameters(const exec::Launch& launch, uint32_t bytes, const Probed& probed)
      : lines_((probed.clearance_offset + probed.clearances.size() * sizeof(Clearance)) / sizeof(Line) + 2) {
    std::memcpy(data(), launch.parameters, bytes);
  }

  std::byte* data() { return lines_.data()->bytes; }
  void clear(const LaunchState& launch, const Probed& probed) {
    for (size_t i = 0; i < probed.clearances.size(); ++i) {
      const Clearance clearance = clearance_for(launch, probed.clearances[i]);
      std::memcpy(data() + probed.clearance_offset + i * sizeof clearance, &clearance, sizeof clearance);
    }
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> lines_;
};

}  // namespace

void annotate(ir::Unit& unit) {
  if (!options().is_thorough()) return;
  for (ir::Function& function : unit.functions) mark_undefined_registers(function);
}

CheckedKernel::CheckedKernel(std::shared_ptr<const ir::Unit> unit, uint32_t parameter_bytes)
    : unit_(std::move(unit)), parameter_bytes_(parameter_bytes), survey_(unit_->functions[0]) {}

const Probed* CheckedKernel::probed() {
  std::call_once(has_probed_, [&] {
    probed_ = options().is_fast ? probe_bounds(*unit_, survey_, parameter_bytes_)
                                : probe_everything(*unit_, survey_, parameter_bytes_);
  });
  return probed_ ? &*probed_ : nullptr;
}

void CheckedKernel::run(const exec::Launch& given, Runner runner) {
  mark_launch();
  const Probed* const with_probes = !runner.interpreted || runner.compiled ? probed() : nullptr;
  exec::Launch launch = given;
  std::optional<Parameters> parameters;
  if (with_probes) launch.parameters = parameters.emplace(given, parameter_bytes_, *with_probes).data();
  const Subject subject{*unit_,
                        runner.interpreted ? interp::function_of(*runner.interpreted) : unit_->functions[0],
                        launch,
                        runner.memory,
                        parameter_bytes_,
                        std::move(runner.globals),
                        std::move(runner.constants)};
  const uint64_t shares = launch.grid.volume() * std::max<uint64_t>(launch.block.volume(), 256) / kThreadsForWorker;
  LaunchState state(subject, survey_,
                    options().is_fast ? UINT32_MAX : std::clamp<uint64_t>(shares, 1, settings().threads));
  state.reporter.tell(std::move(runner.listener));
  if (with_probes) parameters->clear(state, *with_probes);
  if (survey_.polls && state.activity) state.activity->may_wait();

  std::optional<Screen::Kernel> screened;
  if (with_probes && runner.interpreted)
    screened.emplace(Screen::Kernel{*with_probes, patterns_, *runner.interpreted, runner.compiled});
  Workers workers(state, with_probes, screened ? &*screened : nullptr);
  try {
    runner.run_grid(launch, workers);
  } catch (const Error& error) {
    workers.report_end(error);
    state.reporter.publish_all();
    throw;
  }
  if (state.activity) state.activity->add({"", unit_, launch.grid, launch.block}, workers.footprint());
  if (state.reporter.publish_all() && (options().fails_launch || has_unrecorded_findings()))
    fail(Failure::Trap, "kernel {} fails for what the checker found", short_name(unit_->functions[0].name));
}

}  // namespace softwarp::check
