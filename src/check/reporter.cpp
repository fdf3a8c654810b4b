#include "check/reporter.hpp"

#include <algorithm>
#include <set>

#include "support/demangle.hpp"
#include "support/plural.hpp"

namespace softwarp::check {
namespace {

std::optional<Region> nearest_among(std::span<const Region> regions, uint64_t address) {
  const auto is_nearer = [&](const Region& a, const Region& b) { return a.distance(address) < b.distance(address); };
  if (regions.empty()) return std::nullopt;
  return *std::min_element(regions.begin(), regions.end(), is_nearer);
}

}  // namespace

uint64_t number_of(const exec::Block& block) {
  const exec::Dim3 grid = block.launch->grid;
  return (uint64_t{block.index.z} * grid.y + block.index.y) * grid.x + block.index.x;
}

std::string describe_access(ir::Op op, unsigned bytes) {
  const char* verb = op == ir::Op::Load ? "Read" : op == ir::Op::Store ? "Write" : "Atomic update";
  return fmt::format("{} of {}", verb, count_of(bytes, "byte"));
}

std::string_view name_of(ir::Space space) {
  constexpr std::string_view kNames[] = {"global", "shared", "local", "constant", "parameter"};
  return kNames[size_t(space)];
}

Reporter::Reporter(const Subject& subject) : subject_(subject) {
  for (const ir::NamedRange& variable : subject.unit.shared_variables) {
    // A kernel's own variables are mangled as KERNEL(PARAMETERS)::NAME.
    const std::string name = demangle(variable.name);
    shared_.push_back({variable.offset, variable.bytes, "shared variable " + name.substr(name.rfind(':') + 1)});
  }
  if (subject.launch.dynamic_shared_bytes || shared_.empty()) {
    shared_.push_back(
        {subject.unit.dynamic_shared_offset, subject.launch.dynamic_shared_bytes, "dynamic shared memory"});
  }
}

size_t Reporter::keep(Finding finding) {
  finding.symbol = subject_.function.name;
  finding.count = 0;
  const auto [entry, is_new] = by_identity_.try_emplace(finding.identity(), findings_.size());
  if (is_new) findings_.push_back(std::move(finding));
  return entry->second;
}

void Reporter::publish_all() const {
  // A read that races with a write finds nothing there only in some orders, and the race is the thing to mend.
  std::set<std::string> racing;
  for (const Finding& finding : findings_) {
    if (finding.is(Kind::Race)) racing.insert({finding.events[0].place(), finding.events[1].place()});
  }
  for (const Finding& finding : findings_) {
    if (!finding.is(Kind::Uninitialized) || !racing.contains(finding.events[0].place())) publish(finding);
  }
}

Event Reporter::event(std::string what, Thread thread, uint32_t site) const {
  const exec::Dim3 grid = subject_.launch.grid;
  const ir::Site& at = subject_.unit.sites[site];
  const std::vector<std::string>& strings = subject_.unit.strings;
  return {std::move(what),
          {uint32_t(thread.block % grid.x), uint32_t(thread.block / grid.x % grid.y),
           uint32_t(thread.block / grid.x / grid.y)},
          exec::thread_index(subject_.launch.block, thread.index),
          strings[at.source_file],
          at.source_line,
          strings[at.module],
          at.ptx_line,
          strings[at.opcode]};
}

std::optional<Region> Reporter::nearest(ir::Space space, uint64_t address) const {
  const Region parameters{reinterpret_cast<uint64_t>(subject_.launch.parameters), subject_.parameter_bytes,
                          "list of parameters"};
  switch (space) {
    case ir::Space::Shared: return nearest_among(shared_, address);
    case ir::Space::Local: return Region{0, subject_.function.frame_bytes, "stack frame"};
    case ir::Space::Const: return nearest_among(subject_.constants, address);
    case ir::Space::Param: return parameters;
    default: break;
  }
  if (parameters.holds(address, 1)) return parameters;
  const std::optional<Region> allocation = subject_.memory.nearest(address);
  for (const auto* variables : {&subject_.globals, &subject_.constants}) {
    const std::optional<Region> variable = nearest_among(*variables, address);
    if (allocation && variable && allocation->holds(variable->address, 1)) return variable;
  }
  return allocation;
}

std::string Reporter::locate(ir::Space space, uint64_t address, uint64_t bytes) const {
  return describe_place(nearest(space, address), address, bytes);
}

}  // namespace softwarp::check
