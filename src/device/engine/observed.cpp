#include "device/engine/observed.hpp"

#include <algorithm>

#include "check/options.hpp"
#include "debug/annotate.hpp"
#include "device/checking.hpp"
#include "ir/passes/passes.hpp"
#include "profile/profiler.hpp"
#include "support/names.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// The first block of each pattern runs twice, so fewer than this gain nothing by compiled code.
constexpr uint64_t kFewestScreenedBlocks = 4;

std::shared_ptr<PreparedKernel> lower_observed(const lower::Program& program, size_t index, lower::Options options) {
  options.observed = true;
  ir::Unit unit = program.lower(index, options);
  check::annotate(unit);
  if (options.symbols) debug::annotate(unit, *options.symbols);
  ir::prepare(unit, true);
  return std::make_shared<PreparedKernel>(std::move(unit));
}

// The time that it takes counts toward compiling the kernel with probes, if there is one.
class Interpretation final : public CodeChoice {
 public:
  Interpretation(const exec::Code& code, Variant* probed) : code_(code), probed_(probed) {}

  const exec::Code& current() override { return code_; }
  void account(const exec::Code& code, std::chrono::nanoseconds time, uint64_t blocks, uint64_t left) override {
    if (probed_) probed_->account(code, time, blocks, left);
  }

 private:
  const exec::Code& code_;
  Variant* probed_;
};

class SoleObserver final : public exec::Audience {
 public:
  explicit SoleObserver(exec::Observer& observer) : observer_(observer) {}

  unsigned most_workers() const override { return 1; }
  void attend(exec::Block& prototype) override { prototype.observer = &observer_; }

 private:
  exec::Observer& observer_;
};

}  // namespace

bool ObservedKernel::is_wanted(const lower::KernelInfo& kernel) {
  return (check::options().is_on || profile::is_on()) && matches_kernel(settings().kernel, kernel.name);
}

ObservedKernel::ObservedKernel(const lower::Program& program, size_t index, lower::Options options)
    : program_(program), index_(index), prepared_(lower_observed(program, index, options)) {
  if (check::options().is_on)
    checked_.emplace(std::shared_ptr<const ir::Unit>(prepared_, &prepared_->unit()),
                     program.kernels()[index].parameter_bytes);
  if (profile::is_on()) profile::list_lines(program);
}

void ObservedKernel::run(const exec::Launch& launch) {
  if (checked_) return check(launch);
  profile::profile_launch(prepared_->unit(), launch, [&](exec::Observer& observer) {
    Interpretation choice(prepared_->interpreted(), nullptr);
    SoleObserver audience(observer);
    run_grid(prepared_->unit(), launch, choice, &audience);
  });
}

Variant* ObservedKernel::probed_variant(const exec::Launch& launch) {
  const Engine engine = settings().engine;
  const bool gains =
      compiles_at_once(engine) || (engine == Engine::Auto && launch.grid.volume() >= kFewestScreenedBlocks);
  const bool may_screen = gains && !settings().shuffle && launch.cluster.volume() == 1;
  const check::Probed* const probed = check::options().is_fast || may_screen ? checked_->probed() : nullptr;
  if (!probed) return nullptr;
  std::unique_lock lock(mutex_);
  if (!probed_) {
    ir::Unit unit = prepared_->unit();
    unit.functions[0] = probed->function;
    probed_ = std::make_shared<PreparedKernel>(std::move(unit));
  }
  const auto specialization = jit::Specialization::of(launch, probed_->reads_precision());
  auto found = std::ranges::find(variants_, specialization, &Variant::specialization);
  if (found == variants_.end()) found = variants_.insert(found, std::make_shared<Variant>(probed_, specialization));
  Variant& variant = **found;
  lock.unlock();
  variant.get_ready(launch);
  return &variant;
}

void ObservedKernel::run_inspected(const exec::Launch& launch, debug::Inspector& inspector, check::Listener listener) {
  Interpretation choice(interpreted(), nullptr);
  if (!checked_ || !is_wanted(program_.kernels()[index_])) return run_grid(unit(), launch, choice, &inspector);
  check::CheckedKernel::Runner runner = runner_for(launch);
  runner.interpreted = &interpreted();
  runner.listener = std::move(listener);
  runner.run_grid = [&](const exec::Launch&, exec::Audience& checkers) {
    inspector.share_with(checkers);
    run_grid(unit(), launch, choice, &inspector);
  };
  checked_->run(launch, std::move(runner));
}

check::CheckedKernel::Runner ObservedKernel::runner_for(const exec::Launch& launch) const {
  check::CheckedKernel::Runner runner{checking::device_memory()};
  for (size_t i = 0; i < program_.variables().size(); ++i) {
    const lower::ProgramVariable& variable = program_.variables()[i];
    const bool is_constant = variable.kind == lower::ProgramVariable::Kind::Constant;
    (is_constant ? runner.constants : runner.globals)
        .push_back({.address = launch.symbols[i],
                    .bytes = variable.bytes,
                    .name = "variable " + demangle(variable.name),
                    .is_host_visible = variable.kind == lower::ProgramVariable::Kind::Managed});
  }
  return runner;
}

void ObservedKernel::check(const exec::Launch& launch) {
  check::CheckedKernel::Runner runner = runner_for(launch);
  Variant* const variant = probed_variant(launch);
  std::optional<Interpretation> interpretation;
  if (!check::options().is_fast) {
    runner.interpreted = &prepared_->interpreted();
    interpretation.emplace(*runner.interpreted, variant);
    if (variant) runner.compiled = [variant] { return variant->compiled(); };
  }
  runner.run_grid = [&](const exec::Launch& with_clearances, exec::Audience& audience) {
    if (interpretation) return run_grid(prepared_->unit(), with_clearances, *interpretation, &audience);
    run_grid(probed_->unit(), with_clearances, *variant, &audience);
  };
  checked_->run(launch, std::move(runner));
}

}  // namespace softwarp::device
