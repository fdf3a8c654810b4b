#include "check/finding.hpp"

#include <fstream>
#include <mutex>
#include <set>

#include "check/json.hpp"
#include "check/options.hpp"
#include "support/demangle.hpp"
#include "support/error.hpp"
#include "support/journal.hpp"
#include "support/text_file.hpp"

namespace softwarp::check {
namespace {

std::string text_of(exec::Dim3 index) { return fmt::format("({},{},{})", index.x, index.y, index.z); }

std::string text_of(const Event& event) {
  std::string text = fmt::format("  {} by thread {} of block {}\n    at {} ({}", event.what, text_of(event.thread),
                                 text_of(event.block), tidy_line(event.place()), event.instruction);
  if (event.file.empty()) return text + ")\n";
  text += fmt::format(", PTX line {})\n", event.ptx_line);
  const std::vector<std::string> source = read_source(event.file);
  if (event.line <= source.size())
    text += fmt::format("    {:5} | {}\n", event.line, tidy_line(source[event.line - 1]));
  return text;
}

}  // namespace

std::string Event::place() const {
  return file.empty() ? fmt::format("{}:{}", module, ptx_line) : fmt::format("{}:{}", file, line);
}

std::string Finding::identity() const {
  std::set<std::string> places;
  for (const Event& event : events) places.insert(event.place());
  std::string identity = fmt::format("{} {}", kind, symbol.empty() ? message : symbol);
  for (const std::string& place : places) identity += " " + place;
  return identity;
}

std::string Finding::text() const {
  std::string text = fmt::format("{}: {}\n", kind, message);
  if (!symbol.empty()) text += fmt::format("  in kernel {}\n", demangle(symbol));
  for (const Event& event : events) text += text_of(event);
  if (!note.empty()) text += fmt::format("  {}\n", note);
  if (count > 1) text += fmt::format("  Seen {} times in this launch.\n", count);
  return text;
}

void publish(const Finding& finding) {
  if (options().suppresses(finding)) return;
  if (!options().findings.empty() && append_to_journal(options().findings, to_json(finding))) return;
  static std::mutex mutex;
  static auto& printed = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (printed.insert(finding.identity()).second) report(finding.text());
}

void mark_launch() {
  static std::once_flag once;
  if (!options().findings.empty()) std::call_once(once, [] { std::ofstream(options().findings + "/" + kLaunchMark); });
}

}  // namespace softwarp::check
