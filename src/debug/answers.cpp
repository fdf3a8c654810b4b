#include "debug/answers.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace softwarp::debug {
namespace {

using exec::kWarpSize;
using Kind = Request::Kind;

const char* describe(std::optional<ir::Wait::Kind> wait) {
  using enum ir::Wait::Kind;
  if (!wait) return "ready";
  switch (*wait) {
    case Poll:
    case PollInBlock: return "polling";
    case Phase: return "waiting for an mbarrier";
    case Warp: return "waiting for the warp";
    case Block: return "waiting at the barrier";
    case Turn: break;
  }
  return "ready";
}

std::vector<Group> groups(const Threads& threads, const exec::Warp* running, exec::Mask running_lanes) {
  std::vector<Group> all;
  for (const auto& [block, states] : threads.residents()) {
    for (uint32_t index = 0; index < block->launch->block.volume(); ++index) {
      const exec::Warp& warp = block->warps[index / kWarpSize];
      const exec::Mask lane = 1U << index % kWarpSize;
      const std::vector<Frame> frames = threads.frames(states[index]);
      Group group{{triple(block->index), index - index % kWarpSize}, lane, describe(states[index].wait), {}};
      if (&warp == running && running_lanes & lane) group.state = "running";
      if (frames.empty()) group.state = "not started";
      if (!(warp.live & lane)) {
        group.state = "exited";
      } else if (!frames.empty()) {
        const auto own = std::ranges::find(frames, false, &Frame::is_library);
        group.frame = own == frames.end() ? frames[0] : *own;
      }
      const auto same = std::ranges::find_if(all, [&](const Group& other) {
        return other.first == group.first && other.state == group.state && other.frame.ptx_line == group.frame.ptx_line;
      });
      if (same == all.end()) {
        all.push_back(std::move(group));
      } else {
        same->lanes |= lane;
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Group& group) { return group.first.block; });
  return all;
}

std::vector<Register> registers(const Subject& subject, const CallFrame& activation, const std::string& only) {
  std::vector<Register> written;
  const auto& declared = subject.symbols.functions[activation.function].registers;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (declared[i].name.empty() || !activation.registers[i] || (!only.empty() && declared[i].name != only)) continue;
    written.push_back({declared[i].name, std::string(declared[i].type), *activation.registers[i]});
  }
  return written;
}

std::vector<Symbol> symbols(const Subject& subject, const CallFrame& activation) {
  std::vector<Symbol> all;
  for (const auto& [name, offset, bytes] : subject.symbols.functions[activation.function].locals)
    all.push_back({Symbol::Kind::Local, name, {Space::Local, activation.frame + offset}, bytes});
  for (const auto& [name, type, offset, bytes] : subject.kernel.parameters)
    all.push_back(
        {Symbol::Kind::Parameter, name, {.address = uint64_t(subject.launch.parameters + offset)}, bytes, type});
  for (const auto& [name, offset, bytes] : subject.symbols.shared)
    all.push_back(
        {Symbol::Kind::Shared, name, {Space::Shared, offset}, bytes ? bytes : subject.launch.dynamic_shared_bytes});
  for (size_t i = 0; i < subject.program.variables().size(); ++i) {
    const lower::ProgramVariable& variable = subject.program.variables()[i];
    all.push_back({Symbol::Kind::Global, variable.name, {.address = subject.launch.symbols[i]}, variable.bytes});
  }
  return all;
}

std::string module_text(const Subject& subject, uint64_t key) {
  for (const lower::DebugSymbols::Function& function : subject.symbols.functions) {
    if (uint64_t(function.module_text.data()) == key) return std::string(function.module_text);
  }
  fail(Failure::InvalidInput, "that module is not the running kernel's");
}

}  // namespace

std::optional<Bytes> read_memory(const exec::Warp& warp, unsigned lane, Place place, size_t count) {
  if (place.space == Space::Generic && place.address - ir::kLocalWindow < ir::kWindowBytes)
    place = {Space::Local, place.address - ir::kLocalWindow};
  Bytes bytes(count);
  if (place.space == Space::Local) {
    if (place.address > warp.block->local_bytes || count > warp.block->local_bytes - place.address) return std::nullopt;
    for (size_t i = 0; i < count; ++i) bytes[i] = uint8_t(*exec::local_pointer(warp, lane, place.address + i));
    return bytes;
  }
  // The system call fails where a plain copy would fault.
  void* const start = place.space == Space::Shared ? exec::shared_pointer(*warp.block, place.address)
                                                   : reinterpret_cast<void*>(place.address);
  const iovec to = {bytes.data(), count};
  const iovec from = {start, count};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != ssize_t(count)) return std::nullopt;
  return bytes;
}

Reply answer(const Request& request, const Subject& subject, const Threads& threads, const exec::Warp* running,
             exec::Mask running_lanes) {
  if (request.kind == Kind::Groups) return {.groups = groups(threads, running, running_lanes)};
  if (request.kind == Kind::Module) return {.text = module_text(subject, request.number)};
  const Threads::Resident& resident = threads.resident_of(request.thread);
  const ThreadState& thread = resident.threads[request.thread.index];
  if (request.kind == Kind::Frames) return {.frames = threads.frames(thread)};
  if (request.kind == Kind::Read) {
    const exec::Warp& warp = resident.block->warps[request.thread.index / kWarpSize];
    std::optional<Bytes> bytes = read_memory(warp, request.thread.index % kWarpSize, request.place, request.number);
    if (!bytes) fail(Failure::IllegalAddress, "cannot read memory at {:#x}", request.place.address);
    return {.bytes = std::move(*bytes)};
  }
  if (request.activation >= thread.stack.size()) fail(Failure::InvalidInput, "this thread has not started");
  const CallFrame& activation = thread.stack[request.activation];
  if (request.kind == Kind::Registers) return {.registers = registers(subject, activation, request.name)};
  return {.symbols = symbols(subject, activation)};
}

}  // namespace softwarp::debug
