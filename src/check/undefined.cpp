#include "check/undefined.hpp"

#include "check/stored_byte.hpp"

namespace softwarp::check {
namespace {

using exec::LanesOf;
using exec::Mask;
using interp::MemoryAccess;
using ir::Op;
using ir::Space;

uint16_t thread_in_block(const MemoryAccess& access, unsigned lane) {
  return access.step.warp.index * exec::kWarpSize + lane;
}

// Of a byte in BlockState::stored.
uint64_t key_of(const MemoryAccess& access, unsigned lane, unsigned byte) {
  return (access.is_shared() ? 0 : (thread_in_block(access, lane) + uint64_t{1}) << 32) + access.addresses[lane] + byte;
}

// Under -G, nvcc copies 8 bytes of a struct as two generic words, and stores the upper one first.
bool stores_upper_word(const MemoryAccess& access, unsigned lane) {
  const ir::Inst& store = access.step.inst;
  if (access.bytes != 4 || access.addresses[lane] % 8 != 4) return false;
  if (store.attribute.as<ir::Access>().space != Space::Generic) return false;
  for (const ir::Inst* next = &store + 1; ir::info(next->op).effect != ir::Effect::Terminates; ++next) {
    if (interp::is_access(*next) && next->site != store.site) return next->op == Op::Store;
  }
  return false;
}

// Clearing or setting bits defines them, which is how cooperative groups start their barriers.
uint64_t undefined_after_update(const MemoryAccess& access, unsigned lane, uint64_t undefined) {
  const ir::AtomicOp op = access.mode.atomic;
  if (op != ir::AtomicOp::And && op != ir::AtomicOp::Or) return UINT64_MAX;
  const auto* operands = static_cast<const exec::Lanes*>(access.step.args[2]);
  const uint64_t operand = access.bytes == 8 ? operands->b64[lane] : operands->b32[lane];
  return undefined & (op == ir::AtomicOp::And ? operand : ~operand);
}

// Whether it is an error to store an element in global memory, given a bit for each of its undefined bytes. It is not
// for a struct's padding, which follows defined bytes and is only copied, nor for the bit fields beside one that is
// set.
bool is_misuse(const ir::Function& function, const MemoryAccess& access, unsigned lane, uint64_t address,
               const Origin& origin, uint32_t undefined, bool follows_defined) {
  const unsigned size = access.mode.bytes;
  if (undefined != (1U << size) - 1) return undefined & 1 && origin.address - address >= size;
  for (uint64_t at = address; at < address + size; ++at) {
    if (stored_byte(function, access, lane, at) != std::byte{kUnwrittenByte}) return true;
  }
  return !follows_defined && !stores_upper_word(access, lane);
}

}  // namespace

void Undefined::BlockState::start(const ir::Function& function, const exec::Block& block) {
  warps.assign(block.warp_count, WarpTaints(function));
  shared.emplace(block.shared, block.shared_bytes);
  stored.clear();
  local.assign(size_t{block.warp_count} * function.frame_bytes, 0);
  for (unsigned w = 0; w < block.warp_count; ++w) {
    std::memset(block.warps[w].local, kUnwrittenByte, size_t{(function.frame_bytes + 3) / 4} * 4 * exec::kWarpSize);
  }
}

WrittenBytes* Undefined::written_bytes(const MemoryAccess& access, uint64_t address) {
  if (access.is_shared()) return &*owner_->shared;
  return access.mode.space == Space::Global ? written_.find(address) : nullptr;
}

void Undefined::start_register(BlockState& block, const exec::Step& step) {
  for (const unsigned lane : LanesOf(step.lanes)) {
    const auto thread = uint16_t(step.warp.index * exec::kWarpSize + lane);
    block.warps[step.warp.index].set(step.inst.result(), lane,
                                     {UINT64_MAX, {.site = step.inst.site, .thread = thread, .is_register = true}});
  }
}

void Undefined::access_local(BlockState& block, const MemoryAccess& access, Mask tainted) {
  const uint32_t frame = function_.frame_bytes;
  Mask* const written = block.local.data() + size_t{access.step.warp.index} * frame;
  for (Mask left = access.lanes; left;) {
    const uint64_t address = access.addresses[std::countr_zero(left)];
    Mask lanes = 0;
    for (; left && access.addresses[std::countr_zero(left)] == address; left &= left - 1) lanes |= left & -left;
    // The stack beyond the frame is not tracked.
    const unsigned bytes = address + access.bytes <= frame ? access.bytes : 0;
    Mask lacking = 0;
    for (unsigned byte = 0; byte < bytes; ++byte) {
      lacking |= lanes & ~written[address + byte];
      if (access.op() != Op::Load) written[address + byte] |= lanes;
    }
    const Mask concerned = access.op() == Op::Load ? lacking : tainted & lanes;
    for (const unsigned lane : LanesOf(block.stored.empty() ? concerned : lanes)) {
      uint32_t unwritten = 0;
      for (unsigned byte = 0; byte < bytes; ++byte) unwritten |= (~written[address + byte] >> lane & 1) << byte;
      if (access.op() == Op::Load) load(block, access, lane, unwritten);
      if (access.op() == Op::Store) store(block, access, lane);
    }
  }
}

// Deals with the usual accesses for the whole warp at once: loads from among written bytes, and dense stores.
bool Undefined::settle_at_once(const MemoryAccess& access) {
  constexpr uint64_t kReach = 1024;
  const uint64_t first = access.addresses[std::countr_zero(access.lanes)];
  const auto start = reinterpret_cast<uint64_t>(access.pointer(first));
  WrittenBytes* written = written_bytes(access, start);
  if (!written || access.op() == Op::Atomic) return false;
  if (access.is_dense()) {
    const uint64_t bytes = uint64_t{access.bytes} * exec::kWarpSize;
    if (!written->holds(start + bytes - 1)) return false;
    if (access.op() == Op::Store) written->write_range(start, bytes);
    return written->written_from(start, bytes) == bytes;
  }
  return access.op() == Op::Load && access.lies_in(first, written->written_from(start, kReach));
}

void Undefined::access(BlockState& block, BlockState& owner, const MemoryAccess& access, bool is_written) {
  owner_ = &owner;
  const bool is_global = access.mode.space == Space::Global;
  const bool has_stored = !owner.stored.empty() && access.is_shared();
  Mask tainted = 0;
  for (const ir::Value value : std::span(access.step.inst.args).subspan(2)) {
    tainted |= block.warps[access.step.warp.index].lanes(value);
  }
  if (access.mode.space == Space::Local) return access_local(block, access, tainted);
  Overlay* const overlay = is_global ? overlay_ : nullptr;
  if (!tainted && !has_stored && !overlay && access.lanes && (is_written || settle_at_once(access))) return;
  WrittenBytes* written = nullptr;
  uint64_t untracked_page = UINT64_MAX;  // allocations start on such pages, at least outside the heap
  for (const unsigned lane : LanesOf(access.lanes)) {
    const auto address = reinterpret_cast<uint64_t>(access.pointer(access.addresses[lane]));
    if (!written || !written->holds(address)) {
      written = address / 512 == untracked_page ? nullptr : written_bytes(access, address);
      if (!written) untracked_page = address / 512;
    }
    uint32_t undefined = 0;
    if (access.op() != Op::Store) {
      undefined = written ? written->unwritten(address, access.bytes) : 0;
      if (overlay) undefined = overlay->unwritten(address, access.bytes, undefined);
      if (undefined || has_stored) load(block, access, lane, undefined);
      if (access.op() == Op::Load) continue;
    }
    if (access.op() == Op::Atomic && access.mode.atomic != ir::AtomicOp::Exch && !(tainted >> lane & 1)) {
      // The update of an undefined value stores one.
      const Taint old = block.warps[access.step.warp.index].get(access.step.inst.result(), lane);
      if (old.bits && is_global) report(access.step, lane, old.origin, "Stored in global memory");
      const uint64_t left = undefined_after_update(access, lane, old.bits);
      for (unsigned byte = 0; old.bits && !is_global && byte < access.bytes; ++byte) {
        const uint64_t key = key_of(access, lane, byte);
        owner_->stored.erase(key);
        if (const uint64_t bits = left >> 8 * byte & 0xff) owner_->stored[key] = {bits, old.origin};
      }
    }
    undefined = tainted >> lane & 1 || (has_stored && access.op() == Op::Store) ? store(block, access, lane) : 0;
    if (overlay) {
      overlay->mark(address, access.bytes, written ? undefined : 0);
    } else if (written) {
      written->write(address, access.bytes, undefined);
    }
  }
}

void Undefined::load(BlockState& block, const MemoryAccess& access, unsigned lane, uint32_t unwritten) {
  const unsigned size = access.mode.bytes;
  for (unsigned element = 0; element * size < access.bytes; ++element) {
    Taint taint;
    for (unsigned byte = element * size + size; byte-- > element * size;) {
      const auto found =
          access.mode.space == Space::Global ? owner_->stored.end() : owner_->stored.find(key_of(access, lane, byte));
      if (found == owner_->stored.end() && !(unwritten >> byte & 1)) continue;
      taint.bits |= (found != owner_->stored.end() ? found->second.bits : 0xff) << 8 * (byte % size);
      taint.origin = found != owner_->stored.end()
                         ? found->second.origin
                         : Origin{access.addresses[lane] + byte, access.site(), thread_in_block(access, lane),
                                  uint8_t(access.bytes), access.mode.space};
    }
    block.warps[access.step.warp.index].set(access.step.inst.result(element), lane, taint);
  }
}

// Returns the bytes of global memory that stay unwritten, such as a struct's padding.
uint32_t Undefined::store(BlockState& block, const MemoryAccess& access, unsigned lane) {
  const unsigned size = access.mode.bytes;
  uint32_t padding = 0;
  bool starts_defined = false;
  for (unsigned element = 0; element * size < access.bytes; ++element) {
    const Taint taint = block.warps[access.step.warp.index].get(access.step.inst.args[2 + element], lane);
    uint32_t undefined = 0;
    for (unsigned byte = 0; byte < size; ++byte) {
      const uint64_t bits = taint.bits >> 8 * byte & 0xff;
      undefined |= uint32_t{bits != 0} << byte;
      if (access.mode.space == Space::Global) continue;
      const uint64_t key = key_of(access, lane, element * size + byte);
      if (bits) {
        owner_->stored[key] = {bits, taint.origin};
      } else {
        owner_->stored.erase(key);
      }
    }
    if (element == 0) starts_defined = !(undefined & 1);
    if (access.mode.space != Space::Global || !undefined) continue;
    const uint64_t address = access.addresses[lane] + element * size;
    if (is_misuse(function_, access, lane, address, taint.origin, undefined, starts_defined)) {
      report(access.step, lane, taint.origin, "Stored in global memory");
    } else {
      padding |= undefined << element * size;
    }
  }
  return padding;
}

void Undefined::require(const BlockState& block, const exec::Step& step, size_t operand, Mask lanes, const char* use) {
  const WarpTaints& taints = block.warps[step.warp.index];
  for (const unsigned lane : LanesOf(lanes & taints.lanes(step.inst.args[operand]))) {
    report(step, lane, taints.get(step.inst.args[operand], lane).origin, use);
  }
}

void Undefined::report(const exec::Step& step, unsigned lane, const Origin& origin, const char* use) {
  const Kind kind = origin.bytes || origin.is_register ? Kind::Uninitialized : Kind::WrongMask;
  reporter_.add(kind, origin.site, 0, [&] {
    const Thread user = thread_of(step.warp, lane);
    const auto make = [&](std::string message, std::string what) {
      return Finding(kind, std::move(message),
                     {reporter_.event(std::move(what), {user.block, origin.thread}, origin.site),
                      reporter_.event(use, user, step.inst.site)});
    };
    if (origin.is_register) return make("use of a variable that nothing wrote", "Arithmetic on it");
    if (!origin.bytes)
      return make("use of a value shuffled from a lane that takes no part",
                  fmt::format("Read of lane {}", origin.address));
    return reporter_.about(origin.space, origin.address, 1,
                           make(fmt::format("use of {} memory that nothing wrote", name_of(origin.space)),
                                describe_access(Op::Load, origin.bytes)));
  });
}

}  // namespace softwarp::check
