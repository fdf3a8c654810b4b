#include "device/engine/kernel.hpp"

#include <algorithm>

#include "check/options.hpp"
#include "device/engine/debugged.hpp"
#include "device/engine/guarded.hpp"
#include "device/engine/variant.hpp"
#include "device/ordering.hpp"
#include "ir/passes/passes.hpp"
#include "support/host/processor.hpp"
#include "support/names.hpp"
#include "support/settings.hpp"

namespace softwarp::device {

struct Kernel::Forms {
  std::shared_ptr<PreparedKernel> prepared;
  KernelResources resources;
  std::vector<std::shared_ptr<Variant>> variants;
  std::unique_ptr<ObservedKernel> observed;
  std::unique_ptr<GuardedKernel> guarded;
  std::unique_ptr<DebuggedKernel> debugged;
};

Kernel::Kernel(std::shared_ptr<const lower::Program> program, size_t index)
    : program_(std::move(program)), index_(index) {}

Kernel::~Kernel() = default;

const lower::KernelInfo& Kernel::info() const { return program_->kernels()[index_]; }

Kernel::Forms& Kernel::forms() {
  const std::lock_guard lock(mutex_);
  if (forms_) return *forms_;
  if (const char* lacking = host::lacking_features())
    fail(Failure::Unsupported, "this processor lacks {}, which Softwarp needs", lacking);
  const bool is_narrowed = settings().precision && matches_kernel(settings().kernel, info().name);
  const lower::Options options{.variable_precision = is_narrowed,
                               .hopper_sums = settings().tensor_cores == TensorCores::Hopper};
  ir::Unit unit = program_->lower(index_, options);
  ir::prepare(unit, false);
  const KernelResources resources{unit.static_shared_bytes, unit.functions[0].frame_bytes};
  forms_ = std::make_unique<Forms>(Forms{std::make_shared<PreparedKernel>(std::move(unit)), resources, {}});
  forms_->guarded = std::make_unique<GuardedKernel>(forms_->prepared->unit(), info().parameter_bytes);
  if (debug::Agent::is_wanted()) {
    forms_->debugged = std::make_unique<DebuggedKernel>(*program_, index_, options, forms_->prepared->unit());
  } else if (ObservedKernel::is_wanted(info())) {
    forms_->observed = std::make_unique<ObservedKernel>(*program_, index_, options);
  }
  return *forms_;
}

const KernelResources& Kernel::resources() { return forms().resources; }

const ir::Unit& Kernel::unit() { return forms().prepared->unit(); }

std::string Kernel::assembly(exec::Dim3 block) { return jit::assembly(unit().functions[0], {.block = block}); }

std::string Kernel::ir_after(std::string_view pass, exec::Dim3 block) {
  return jit::ir_after(pass, unit().functions[0], {.block = block});
}

void Kernel::run(const exec::Launch& launch) {
  Forms& all = forms();
  if ((all.observed || all.debugged) && check::options().is_on) all.guarded->report_arguments(launch);
  if (all.observed) return all.observed->run(launch);
  if (all.debugged)
    return all.debugged->run(launch, [&](exec::Audience* audience) { run_plainly(all, launch, audience); });
  run_plainly(all, launch, nullptr);
}

void Kernel::run_plainly(Forms& all, const exec::Launch& launch, exec::Audience* audience) {
  // The checker sees nothing of this one.
  ordering::may_wait();
  ordering::may_signal();
  const auto specialization = jit::Specialization::of(launch, all.prepared->reads_precision());
  std::unique_lock lock(mutex_);
  auto found = std::find_if(all.variants.begin(), all.variants.end(),
                            [&](const auto& each) { return each->specialization() == specialization; });
  if (found == all.variants.end())
    found = all.variants.insert(found, std::make_shared<Variant>(all.prepared, specialization));
  Variant& variant = **found;
  lock.unlock();
  variant.get_ready(launch);
  all.guarded->run(launch, variant, audience);
}

}  // namespace softwarp::device
