#include "check/finding.hpp"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <set>

#include "check/json.hpp"
#include "check/options.hpp"
#include "support/error.hpp"
#include "support/journal.hpp"
#include "support/names.hpp"
#include "support/text_file.hpp"

namespace softwarp::check {
namespace {

constexpr size_t kShownCallers = 5;
constexpr size_t kShownHostFrames = 3;

std::string text_of(exec::Dim3 index) { return fmt::format("({},{},{})", index.x, index.y, index.z); }

std::string source_line(const std::string& file, uint32_t line) {
  const std::vector<std::string> source = read_source(file);
  return line - 1 < source.size() ? fmt::format("    {:5} | {}\n", line, tidy_line(source[line - 1])) : "";
}

std::string text_of(const Frame& frame) {
  const bool has_both = !frame.file.empty() && !frame.function.empty();
  return tidy_line(has_both ? fmt::format("{} in {}", frame.place(), frame.function) : frame.place());
}

std::string text_of(const Event& event) {
  std::string text = event.kernel.empty() ? fmt::format("  {} by thread {} of block {}\n", event.what,
                                                        text_of(event.thread), text_of(event.block))
                                          : fmt::format("  {} in kernel {}\n", event.what, short_name(event.kernel));
  text += fmt::format("    at {} ({}", tidy_line(event.place()), event.instruction);
  text += event.file.empty() ? ")\n" : fmt::format(", PTX line {})\n", event.ptx_line);
  text += source_line(event.file, event.line);
  const std::span<const Frame> callers = event.callers();
  for (size_t i = 0; i < callers.size(); ++i) {
    // The kernel's own line always stands.
    if (i == kShownCallers && i + 1 < callers.size()) text += "    ...\n";
    if (i < kShownCallers || i + 1 == callers.size()) text += fmt::format("    called from {}\n", text_of(callers[i]));
  }
  return text;
}

std::string text_of(const HostEvent& event) {
  if (event.stack.empty()) return event.is_party ? fmt::format("  {}\n", event.what) : "";
  const Frame& first = event.stack.front();
  std::string text = fmt::format("  {} {} {}\n", event.what, first.file.empty() ? "in" : "at", text_of(first));
  if (event.is_party) text += source_line(first.file, first.line);
  for (size_t i = 1; i < std::min(event.stack.size(), kShownHostFrames); ++i) {
    text += fmt::format("    called from {}\n", text_of(event.stack[i]));
  }
  return text;
}

void print_once(const Finding& finding) {
  static std::mutex mutex;
  static auto& printed = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (printed.insert(finding.identity()).second) report(finding.text());
}

std::atomic<bool> has_lost_finding = false;

}  // namespace

std::string Event::place() const {
  return file.empty() ? fmt::format("{}:{}", module, ptx_line) : fmt::format("{}:{}", file, line);
}

void Finding::add_call(std::string what, const HostCall& call, bool is_party) {
  std::vector<Frame> stack = call ? call->frames() : std::vector<Frame>();
  if (is_party || !stack.empty()) host.push_back({std::move(what), std::move(stack), is_party});
}

void Finding::add_history(const std::optional<Region>& region) {
  if (!region) return;
  add_call("Allocated", region->allocation, false);
  if (region->is_freed) add_call("Freed", region->release, false);
}

std::string Finding::identity() const {
  std::set<std::string> places;
  for (const Event& event : events) {
    std::string place = event.place();
    for (const Frame& caller : event.callers()) place += "<" + caller.place();
    places.insert(place);
  }
  for (const HostEvent& event : host) {
    if (event.is_party && !event.stack.empty()) places.insert(event.stack.front().place());
  }
  std::string identity = fmt::format("{} {}", kind, symbol.empty() ? message : symbol);
  for (const std::string& place : places) identity += " " + place;
  return identity;
}

std::string Finding::text() const {
  std::string text = fmt::format("{}: {}\n", kind, message);
  if (!symbol.empty() && (events.empty() || events.front().kernel.empty()))
    text += fmt::format("  in kernel {}\n", short_name(symbol));
  for (const Event& event : events) text += text_of(event);
  for (const HostEvent& event : host) {
    if (event.is_party) text += text_of(event);
  }
  if (!note.empty()) text += fmt::format("  {}\n", note);
  if (count > 1) text += fmt::format("  Seen {} times in this launch.\n", count);
  for (const HostEvent& event : host) {
    if (!event.is_party) text += text_of(event);
  }
  return text;
}

bool publish(Finding finding) {
  if (finding.symbol.empty() && std::ranges::none_of(finding.host, &HostEvent::is_party)) {
    std::vector<Frame> stack = CallScope::current()->frames();
    if (!stack.empty()) finding.host.push_back({"Called", std::move(stack), true});
  }
  if (options().suppresses(finding)) return false;
  const std::string& folder = options().findings;
  if (!folder.empty() && deliver_to_journal(folder, to_json(finding))) return true;
  if (!folder.empty()) has_lost_finding = true;
  print_once(finding);
  return true;
}

bool has_unrecorded_findings() { return has_lost_finding; }

void mark_launch() {
  static std::once_flag once;
  if (!options().findings.empty()) std::call_once(once, [] { std::ofstream(options().findings + "/" + kLaunchMark); });
}

}  // namespace softwarp::check
