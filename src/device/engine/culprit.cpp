#include "device/engine/culprit.hpp"

#include "check/overlay.hpp"
#include "check/reporter.hpp"
#include "exec/faults.hpp"
#include "exec/resident_cluster.hpp"
#include "interp/interpreter.hpp"
#include "ir/routines.hpp"
#include "support/host/processor.hpp"

namespace softwarp::device {
namespace {

using exec::Mask;
using ir::Op;
using ir::Space;

constexpr unsigned kMaxSteps = 1 << 21;

// Throws at the first fault, or when it gives up.
class Finder final : public exec::Observer {
 public:
  explicit Finder(const ir::Function& function) : function_(function) { wants_arithmetic = false; }

  Mask before(const exec::Step& step) override {
    if (++steps_ > kMaxSteps) throw exec::fault(Failure::Timeout);
    if (step.inst.op == Op::Routine) return admit_routine(step);
    if (step.inst.op == Op::Trap && interp::taking_part(step)) {
      suspect_ = {step.warp.index, unsigned(std::countr_zero(interp::taking_part(step))), &step.inst};
      throw exec::fault(step.inst.attribute.as<Failure>());
    }
    if (!interp::is_access(step.inst)) return step.lanes;
    Mask allowed = step.lanes;
    interp::for_each_space(step, [&](const interp::MemoryAccess& access) {
      try_lanes(access);
      if (access.mode.space != Space::Global || access.op() == Op::Load) return;
      if (access.op() == Op::Store) overlay_.store(function_, access);
      allowed &= ~access.lanes;
    });
    return allowed;
  }

  void after(const exec::Step& step) override {
    if (step.inst.op != Op::Load) return;
    interp::for_each_space(step, [&](const interp::MemoryAccess& access) {
      if (access.mode.space == Space::Global) overlay_.load(function_, access);
    });
  }

  std::optional<Culprit> culprit() const {
    if (!suspect_.inst) return std::nullopt;
    const std::string deed =
        suspect_.bytes ? fmt::format("{} of {} memory", check::describe_access(suspect_.inst->op, suspect_.bytes),
                                     check::name_of(suspect_.space))
                       : "Reached";
    return Culprit{suspect_.warp * exec::kWarpSize + suspect_.lane, suspect_.inst->site, deed};
  }

 private:
  struct Suspect {
    unsigned warp = 0;
    unsigned lane = 0;
    const ir::Inst* inst = nullptr;
    unsigned bytes = 0;
    Space space{};
  };

  static Mask admit_routine(const exec::Step& step) {
    const ir::RoutineId id = step.inst.attribute.as<ir::RoutineUse>().id;
    if (id == ir::RoutineId::Printf || id == ir::RoutineId::Probe || !interp::taking_part(step)) return 0;
    if (ir::effect(id) > ir::RoutineEffect::Reads) throw exec::fault(Failure::Timeout);
    return step.lanes;
  }

  void try_lanes(const interp::MemoryAccess& access) {
    for (const unsigned lane : exec::LanesOf(access.lanes)) {
      suspect_ = {access.step.warp.index, lane, &access.step.inst, access.bytes, access.mode.space};
      std::atomic_signal_fence(std::memory_order_seq_cst);
      const uint64_t address = access.addresses[lane];
      if (address % access.bytes) throw exec::fault(Failure::MisalignedAddress);
      if (access.mode.space != Space::Local) {
        std::ignore = std::byte{*static_cast<const volatile std::byte*>(access.pointer(address))};
      } else if (address >= access.step.warp.block->local_bytes) {
        throw exec::fault(Failure::IllegalAddress);
      }
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    suspect_ = {};
  }

  const ir::Function& function_;
  check::Overlay overlay_;
  Suspect suspect_;
  unsigned steps_ = 0;
};

}  // namespace

std::optional<Culprit> find_culprit(const ir::Unit& unit, const exec::Block& block, Failure failure) try {
  if (block.launch->cluster.volume() > 1) return std::nullopt;
  const auto code = interp::translate(unit.functions[0]);
  Finder finder(interp::function_of(*code));
  const std::atomic<bool> stop = false;
  const auto resident = exec::ResidentCluster::acquire(1);
  resident->configure({.launch = block.launch,
                       .processor = block.processor,
                       .shared_bytes = block.shared_bytes,
                       .local_bytes = block.local_bytes,
                       .stop = &stop,
                       .observer = &finder},
                      *code);
  resident->start(block.index, std::nullopt);
  const host::FloatEnvironment environment(host::control_word(code->flushes));
  try {
    exec::run_guarded([](void* again) { static_cast<exec::ResidentCluster*>(again)->run(); }, resident.get());
  } catch (const Error& error) {
    if (error.failure() == failure) return finder.culprit();
  }
  return std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace softwarp::device
