#include "check/reporter.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "check/options.hpp"
#include "support/names.hpp"
#include "support/plural.hpp"

namespace softwarp::check {
namespace {

std::optional<Region> nearest_among(std::span<const Region> regions, uint64_t address) {
  const auto is_nearer = [&](const Region& a, const Region& b) { return a.distance(address) < b.distance(address); };
  if (regions.empty()) return std::nullopt;
  return *std::min_element(regions.begin(), regions.end(), is_nearer);
}

std::array<uint32_t, 3> block_of(const Finding& finding) {
  if (finding.events.empty()) return {};
  const exec::Dim3 block = finding.events[0].block;
  return {block.z, block.y, block.x};
}

}  // namespace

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
  if (!is_new) {
    // The earliest block stands for all, whichever worker came first.
    Finding& kept = findings_[entry->second];
    finding.count = kept.count;
    if (block_of(finding) < block_of(kept)) kept = std::move(finding);
    return entry->second;
  }
  if (listener_ && !options().suppresses(finding)) listener_(finding);
  findings_.push_back(std::move(finding));
  return entry->second;
}

bool Reporter::publish_all() const {
  // A read that races with a write finds nothing there only in some orders, and the race is the thing to mend.
  std::set<std::string> racing;
  for (const Finding& finding : findings_) {
    if (!finding.is(Kind::Race)) continue;
    for (const Event& event : finding.events) racing.insert(event.place());
  }
  bool has_published = false;
  std::vector<Finding> in_order = findings_;
  std::ranges::stable_sort(in_order, {}, block_of);
  for (Finding& finding : in_order) {
    if (finding.is(Kind::Uninitialized) && racing.contains(finding.events[0].place())) continue;
    finding.add_call("Launched", CallScope::current(), false);
    has_published |= publish(std::move(finding));
  }
  return has_published;
}

Event event_at(const ir::Unit& unit, exec::Dim3 grid, exec::Dim3 block, Thread thread, uint32_t site) {
  const ir::Site& at = unit.sites[site];
  const std::vector<std::string>& strings = unit.strings;
  Event event{.block = {uint32_t(thread.block % grid.x), uint32_t(thread.block / grid.x % grid.y),
                        uint32_t(thread.block / grid.x / grid.y)},
              .thread = exec::thread_index(block, thread.index),
              .file = strings[at.source_file],
              .line = at.source_line,
              .module = strings[at.module],
              .ptx_line = at.ptx_line,
              .instruction = strings[at.opcode]};
  const std::vector<ir::SourceFrame> trace = unit.trace(at);
  const auto is_shown = [&](const auto& frame) { return frame.file == at.source_file && frame.line == at.source_line; };
  if (const auto shown = std::ranges::find_if(trace, is_shown); shown != trace.end())
    event.shown = shown - trace.begin();
  for (const ir::SourceFrame& frame : trace) {
    event.stack.push_back({short_name(strings[frame.function]), frame.line ? strings[frame.file] : "", frame.line});
  }
  return event;
}

Event Reporter::event(std::string what, Thread thread, uint32_t site) const {
  Event event = event_at(subject_.unit, subject_.launch.grid, subject_.launch.block, thread, site);
  event.what = std::move(what);
  return event;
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

Finding Reporter::about(ir::Space space, uint64_t address, uint64_t bytes, Finding finding) const {
  const std::optional<Region> region = nearest(space, address);
  finding.note = describe_place(region, address, bytes) + (finding.note.empty() ? "" : " ") + finding.note;
  finding.add_history(region);
  return finding;
}

}  // namespace softwarp::check
