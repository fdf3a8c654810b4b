#include "device/engine/guarded.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "check/subject.hpp"
#include "device/checking.hpp"
#include "device/engine/launch_services.hpp"
#include "device/leniency.hpp"
#include "device/properties.hpp"
#include "interp/interpreter.hpp"
#include "interp/memory_access.hpp"
#include "ir/rewrite.hpp"
#include "ir/routines.hpp"
#include "support/demangle.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

using ir::Op;
using ir::Space;

// How long one kernel may run guarded, in nanoseconds.
constexpr int64_t kSampleTime = 5'000'000;
constexpr int64_t kSuspectTime = 2'000'000'000;

// What the routine is told of its access.
struct Use {
  Space space;
  bool is_write;
  uint16_t bytes;
};

bool is_guarded(const ir::Inst& inst) {
  if (!interp::is_access(inst)) return false;
  const auto access = inst.attribute.as<ir::Access>();
  return !access.internal &&
         (access.space == Space::Global || access.space == Space::Generic || access.space == Space::Shared);
}

// Follows addresses back through sums, selections and blocks' parameters.
std::vector<uint32_t> find_pointer_offsets(const ir::Function& function) {
  std::vector<std::vector<ir::Value>> sources(function.value_count());
  std::vector<ir::Value> unvisited;
  for (const ir::Block& block : function.blocks) {
    for (const ir::Inst& inst : block.insts) {
      if (is_guarded(inst)) unvisited.push_back(inst.args[1]);
    }
    for (const ir::Edge& edge : block.edges) {
      for (size_t i = 0; i < edge.args.size(); ++i) {
        if (function.type(edge.args[i]) == ir::Type::B64)
          sources[function.blocks[edge.to].params[i]].push_back(edge.args[i]);
      }
    }
  }
  const std::vector<ir::Definition> definitions = ir::definitions(function);
  std::vector<bool> is_visited(function.value_count());
  std::vector<uint32_t> offsets;
  while (!unvisited.empty()) {
    const ir::Value value = unvisited.back();
    unvisited.pop_back();
    if (is_visited[value] || function.type(value) != ir::Type::B64) continue;
    is_visited[value] = true;
    const ir::Inst* inst = definitions[value].inst;
    if (!inst) {
      unvisited.insert(unvisited.end(), sources[value].begin(), sources[value].end());
    } else if (inst->op == Op::Add || inst->op == Op::Sub || inst->op == Op::And || inst->op == Op::Select) {
      unvisited.insert(unvisited.end(), inst->args.begin(), inst->args.end());
    } else if (inst->op == Op::Param && inst->attribute.as<ir::ParamField>().bytes == sizeof(uint64_t)) {
      offsets.push_back(inst->attribute.as<ir::ParamField>().offset);
    }
  }
  return offsets;
}

uint64_t argument_at(const exec::Launch& launch, uint32_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, launch.parameters + offset, sizeof value);
  return value;
}

// Why a launch's kernel may not touch an allocation, or null.
const char* missing_right(const Allocation& allocation, const exec::Launch& launch, bool is_write) {
  const ContextServices& services = services_of(launch);
  if (is_write && allocation.protection == CU_MEM_ACCESS_FLAGS_PROT_READ) return "read-only memory";
  if (allocation.residence == Residence::Managed) return nullptr;
  if (allocation.kind == MemoryKind::Pool || allocation.kind == MemoryKind::Mapping)
    return allocation.open_devices >> services.device() & 1 ? nullptr : "memory that has not been opened to its device";
  const bool needs_peer_access = allocation.kind == MemoryKind::Plain || allocation.kind == MemoryKind::Variable;
  if (needs_peer_access && allocation.residence == Residence::Device &&
      !(services.reached_devices >> allocation.device & 1))
    return "another device's memory, without peer access";
  return nullptr;
}

// The allocation whose pages hold an address.
std::optional<Allocation> allocation_around(uint64_t address) {
  const std::optional<Allocation> nearest = memory().nearest(address);
  if (!nearest || nearest->state == Allocation::State::Freed) return std::nullopt;
  const uint64_t page = address / page_bytes();
  return page >= nearest->address / page_bytes() && page <= (nearest->end() - 1) / page_bytes() ? nearest
                                                                                                : std::nullopt;
}

// A GPU unmaps what a pool has got back, though it keeps other small allocations' pages.
bool is_back_in_pool(uint64_t address) {
  const std::optional<Allocation> allocation = memory().find_even_if_freed(address);
  return allocation && allocation->kind == MemoryKind::Pool && allocation->state == Allocation::State::Freed;
}

// A GPU gives a block shared memory in small granules, after some that it reserves.
bool is_in_shared_memory(const exec::Block& block, int64_t offset, unsigned bytes) {
  const uint64_t granule = architecture().number >= 80 ? 128 : 256;
  return offset >= -int64_t{architecture().reserved_shared_bytes()} &&
         offset + bytes <= int64_t(round_up(block.shared_bytes, granule));
}

}  // namespace

// Gives the guarded code until a budget is spent.
class GuardedKernel::Choice final : public CodeChoice {
 public:
  Choice(const exec::Code& guarded, CodeChoice& usual, std::atomic<int64_t>& spent, int64_t budget)
      : guarded_(guarded), usual_(usual), spent_(spent), budget_(budget) {}

  const exec::Code& current() override { return spent_ < budget_ ? guarded_ : usual_.current(); }
  void account(const exec::Code& code, std::chrono::nanoseconds time, uint64_t blocks, uint64_t left) override {
    if (&code == &guarded_) spent_ += time.count();
    usual_.account(code, time, blocks, left);
  }

 private:
  const exec::Code& guarded_;
  CodeChoice& usual_;
  std::atomic<int64_t>& spent_;
  int64_t budget_;
};

GuardedKernel::GuardedKernel(const ir::Unit& unit, uint32_t parameter_bytes)
    : unit_(unit), parameter_bytes_(parameter_bytes), pointer_offsets_(find_pointer_offsets(unit.functions[0])) {}

const exec::Code& GuardedKernel::code() {
  std::call_once(translated_, [&] {
    ir::Function function = unit_.functions[0];
    const ir::Value guard = function.constant(ir::Type::B64, address_of(static_cast<const AccessGuard*>(this)));
    ir::rewrite(function, [&](ir::Rewriter& b, const ir::Inst& inst) {
      if (!is_guarded(inst)) return false;
      const auto access = inst.attribute.as<ir::Access>();
      const size_t elements = inst.op == Op::Load ? inst.result_count : inst.op == Op::Store ? inst.args.size() - 2 : 1;
      const Use use{access.space, inst.op != Op::Load, uint16_t(access.bytes * elements)};
      b.effect(Op::Routine, {inst.args[0], guard, inst.args[1]},
               ir::RoutineUse{ir::RoutineId::GuardAccess, std::bit_cast<uint32_t>(use)});
      return false;
    });
    code_ = interp::translate(std::move(function));
  });
  return *code_;
}

bool GuardedKernel::has_suspect_argument(const exec::Launch& launch) const {
  const bool looks_up_own = is_strict() || device_count() > 1;
  return std::ranges::any_of(pointer_offsets_, [&](uint32_t offset) {
    const uint64_t address = argument_at(launch, offset);
    if (is_in_own_region(address) ? !looks_up_own : is_unmapped(address)) return false;
    const std::optional<Allocation> allocation = allocation_around(address);
    return allocation ? missing_right(*allocation, launch, /*is_write=*/true) != nullptr
                      : is_back_in_pool(address) || checking::device_memory().belongs_to_host(address);
  });
}

void GuardedKernel::report_arguments(const exec::Launch& launch) const {
  for (const uint32_t offset : pointer_offsets_) {
    const std::optional<Allocation> allocation = memory().find(argument_at(launch, offset));
    if (const char* what = allocation ? missing_right(*allocation, launch, /*is_write=*/false) : nullptr)
      tolerate(CUDA_ERROR_ILLEGAL_ADDRESS, "kernel {} is given {}", demangle(unit_.functions[0].name), what);
  }
}

void GuardedKernel::run(const exec::Launch& launch, CodeChoice& usual, exec::Audience* audience) {
  const int64_t suspect_time = is_strict() ? kSuspectTime : kSampleTime;
  if (suspect_nanoseconds_ < suspect_time && has_suspect_argument(launch)) {
    Choice choice(code(), usual, suspect_nanoseconds_, suspect_time);
    return run_grid(unit_, launch, choice, audience);
  }
  if (is_strict() && sampled_nanoseconds_ < kSampleTime && !compiles_at_once(settings().engine)) {
    Choice choice(code(), usual, sampled_nanoseconds_, kSampleTime);
    return run_grid(unit_, launch, choice, audience);
  }
  run_grid(unit_, launch, usual, audience);
}

void GuardedKernel::object(const exec::RoutineCall& call, const std::string& what) const {
  const char* verb = std::bit_cast<Use>(call.variant).is_write ? "write to" : "read of";
  if (is_strict()) fail(Failure::IllegalAddress, "{} {},", verb, what);
  tolerate(CUDA_ERROR_ILLEGAL_ADDRESS, "{} {}, in kernel {} at {}", verb, what, demangle(unit_.functions[0].name),
           unit_.describe(call.warp.block->site));
}

void GuardedKernel::check(const exec::RoutineCall& call) const {
  const auto use = std::bit_cast<Use>(call.variant);
  const exec::Block& block = *call.warp.block;
  const exec::Launch& launch = call.launch();
  const uint64_t cluster_reach = uint64_t{ir::kWindowBytes} * launch.cluster.volume();
  std::optional<Allocation> allowed;
  for (const unsigned lane : exec::LanesOf(call.mask)) {
    const uint64_t address =
        use.space == Space::Shared ? address_of(call.shared(call.args[1].b32[lane])) : call.args[1].b64[lane];
    const auto offset = int64_t(address - address_of(block.shared));
    if (std::abs(offset) <= ir::kWindowBytes / 2) {
      if (use.space == Space::Global) return object(call, "shared memory by a global instruction");
      if (!is_in_shared_memory(block, offset, use.bytes))
        return object(call, fmt::format("byte {} of a block's {} bytes of shared memory", offset, block.shared_bytes));
      continue;
    }
    if (use.space == Space::Generic && uint64_t(std::abs(offset)) < cluster_reach) continue;
    if (address - address_of(launch.parameters) < parameter_bytes_ + 64 ||
        (allowed && address - allowed->address < allowed->bytes))
      continue;
    allowed = allocation_around(address);
    if (const char* what = allowed ? missing_right(*allowed, launch, use.is_write) : nullptr) return object(call, what);
    if (!allowed && is_back_in_pool(address)) return object(call, "stream-ordered memory that has been freed");
    if (!allowed && checking::device_memory().belongs_to_host(address))
      return object(call, fmt::format("host memory at {:#x} that is neither pinned nor managed", address));
  }
}

}  // namespace softwarp::device
