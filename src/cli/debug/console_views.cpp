// The commands that show where a stopped program stands, and what it holds.
#include <algorithm>

#include "cli/debug/console.hpp"
#include "cli/text.hpp"
#include "exec/lanes.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/plural.hpp"
#include "support/text_file.hpp"

namespace softwarp::cli {
namespace {

using exec::kWarpSize;

std::string place_of(const debug::Frame& frame) {
  return tidy_line(frame.line ? fmt::format("{}:{}", frame.file, frame.line)
                              : fmt::format("{}:{}", frame.module, frame.ptx_line));
}

// "0-3, 7".
std::string ranges_of(exec::Mask lanes, uint32_t first) {
  std::vector<std::string> ranges;
  while (lanes) {
    const unsigned start = std::countr_zero(lanes);
    const unsigned count = std::countr_one(lanes >> start);
    ranges.push_back(std::to_string(first + start) +
                     (count > 1 ? "-" + std::to_string(first + start + count - 1) : ""));
    lanes &= lanes + (1U << start);
  }
  return join(ranges, ", ");
}

// Keeps the indentation, and nothing that a terminal would obey.
std::string numbered(uint32_t number, const std::string& line) {
  const size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
  return fmt::format("{:<6}{}{}\n", number, replaced(line.substr(0, indent), '\t', "    "), tidy_line(line));
}

}  // namespace

void Console::announce() {
  const Session::Stop& stop = session_.stop();
  if (!stop.reason.empty()) print_(stop.reason + (stop.reason.ends_with('\n') ? "" : "\n"));
  if (!stop.has_thread()) return;
  const bool is_step = stop.reason.empty() && shown_thread_ == stop.thread;
  if (!is_step) say_thread();
  say_frame(!is_step || session_.frame().function != shown_function_);
}

void Console::say_thread() {
  const Session::Stop& stop = session_.stop();
  shown_thread_ = stop.thread;
  print_(fmt::format("[{}, block {}, thread {}, warp {}, lane {}]\n", base_name(stop.event.kernel),
                     text_of(stop.thread.block), text_of(coordinates_of(stop.thread.index, stop.event.block_size)),
                     stop.thread.index / kWarpSize, stop.thread.index % kWarpSize));
}

std::string Console::title_of(const debug::Frame& frame, uint32_t number) {
  constexpr size_t kLongValue = 40;
  const Scope scope = session_.scope(session_.stop().thread, number);
  std::vector<std::string> arguments;
  for (const auto& [name, value] : scope.arguments()) {
    const bool is_address = value.type->kind == Type::Kind::Pointer && !value.type->is_reference;
    const std::string text = scope.show(value, is_address ? Radix::Hexadecimal : Radix::Natural);
    arguments.push_back(name + "=" + (text.size() > kLongValue ? "..." : text));
  }
  return fmt::format("#{:<2} {} ({}) at {}{}\n", number, frame.function.empty() ? "??" : base_name(frame.function),
                     join(arguments, ", "), place_of(frame), frame.inline_depth ? " [inlined]" : "");
}

std::vector<std::string> Console::lines_of(const debug::Frame& frame, bool as_ptx) {
  if (!as_ptx) return read_source(frame.file);
  const std::vector<std::string_view> lines = split(session_.ptx_of(frame), '\n');
  return {lines.begin(), lines.end()};
}

void Console::say_frame(bool with_title) {
  next_listed_ = 0;
  const Session::Stop& stop = session_.stop();
  if (session_.frames(stop.thread).empty()) return print_("This thread has not started.\n");
  const debug::Frame frame = session_.frame();
  shown_function_ = frame.function;
  if (with_title) print_(title_of(frame, stop.frame));
  const std::vector<std::string> source = lines_of(frame, false);
  const bool has_source = frame.line && frame.line <= source.size();
  if (has_source) print_(numbered(frame.line, source[frame.line - 1]));
  if (frame.line && !has_source && !with_title) print_(place_of(frame) + "\n");
  if (!has_source || has_stepped_instruction_)
    print_(fmt::format("ptx:{}  {}\n", frame.ptx_line, tidy_line(lines_of(frame, true).at(frame.ptx_line - 1))));
}

void Console::backtrace() {
  const std::vector<debug::Frame> frames = session_.frames(session_.stop().thread);
  if (frames.empty()) print_("This thread has not started.\n");
  for (uint32_t number = 0; number < frames.size(); ++number) print_(title_of(frames[number], number));
}

void Console::list(const std::string& rest) {
  constexpr uint32_t kLines = 10;
  const debug::Frame frame = session_.frame();
  const bool as_ptx = rest == "ptx" || !frame.line;
  const std::vector<std::string> lines = lines_of(frame, as_ptx);
  if (lines.empty()) fail(Failure::InvalidInput, "cannot read {}; 'list ptx' shows the PTX", tidy_line(frame.file));
  uint32_t middle = as_ptx ? frame.ptx_line : frame.line;
  if (!rest.empty() && rest != "ptx") middle = parse_count(rest, "the line", 1, lines.size());
  const uint32_t first = rest.empty() && next_listed_ ? next_listed_ : std::max(middle, kLines / 2 + 1) - kLines / 2;
  if (first > lines.size()) fail(Failure::InvalidInput, "the file has only {}", count_of(lines.size(), "line"));
  const uint32_t end = std::min<size_t>(first + kLines, lines.size() + 1);
  for (uint32_t number = first; number < end; ++number) print_(numbered(number, lines[number - 1]));
  next_listed_ = rest == "ptx" ? 0 : end;
}

void Console::print(const std::string& rest, Radix radix) {
  const Expression expression = parse_expression(rest);
  const Scope scope = session_.scope();
  const Value value = expression(scope);
  if (value.place && !value.type->is_aggregate()) bytes_of(value, scope);  // so that a bad address is an error
  print_(fmt::format("{} = {}\n", rest, scope.show(value, radix)));
}

void Console::lanes(const std::string& rest, Radix radix) {
  const Expression expression = parse_expression(rest);
  const Session::Stop& stop = session_.stop();
  const debug::Thread first{stop.thread.block, stop.thread.index - stop.thread.index % kWarpSize};
  const size_t callers = session_.frames(stop.thread).size() - stop.frame;
  std::vector<std::pair<std::string, exec::Mask>> values;
  for (const debug::Group& group : session_.groups()) {
    for (const unsigned lane : exec::LanesOf(group.first == first ? group.lanes : 0)) {
      const debug::Thread thread{first.block, first.index + lane};
      std::string text = "<" + group.state + ">";
      try {
        const size_t depth = session_.frames(thread).size();
        const Scope scope = session_.scope(thread, depth - std::min(depth, callers));
        if (group.frame.ptx_line) text = scope.show(expression(scope), radix);
      } catch (const Error& error) {
        if (thread == stop.thread) throw;
        text = fmt::format("<{}>", error.what());
      }
      auto same = std::ranges::find(values, text, &std::pair<std::string, exec::Mask>::first);
      if (same == values.end()) same = values.emplace(same, text, 0);
      same->second |= 1U << lane;
    }
  }
  std::ranges::sort(values, {}, [](const auto& each) { return std::countr_zero(each.second); });
  for (const auto& [text, same] : values)
    print_(fmt::format("{} {}: {}\n", std::has_single_bit(same) ? "lane" : "lanes", ranges_of(same, 0), text));
}

void Console::info(const std::string& rest) {
  const auto is = [&](std::string_view word) { return !rest.empty() && word.starts_with(rest); };
  if (is("warps") || is("threads")) return list_warps();
  if (is("breakpoints") || is("watchpoints")) return list_breakpoints();
  const Scope scope = session_.scope();
  Scope::Named named;
  if (is("locals")) {
    named = scope.locals();
  } else if (is("args")) {
    named = scope.arguments();
  } else if (is("shared")) {
    named = scope.shared_variables();
  } else if (is("registers")) {
    named = scope.registers();
  } else {
    fail(Failure::InvalidInput, "info shows locals, args, shared, registers, warps or breakpoints");
  }
  if (named.empty()) print_(is("locals") ? "None is known; variables need a build with -G.\n" : "None.\n");
  for (const auto& [name, value] : named) print_(fmt::format("{} = {}\n", name, scope.show(value)));
}

void Console::list_breakpoints() {
  if (session_.breakpoints().empty()) print_("None.\n");
  for (const auto& [id, each] : session_.breakpoints()) {
    print_(fmt::format("{:<3} {} {}: {}\n", id, each.watch ? "watch" : "break", each.text,
                       each.is_located ? "hit " + count_of(each.hits, "time") : "in no kernel so far"));
  }
}

void Console::list_warps() {
  const debug::Thread chosen = session_.stop().thread;
  for (const debug::Group& group : session_.groups()) {
    const uint32_t lane = chosen.index - group.first.index;
    const bool is_chosen = group.first.block == chosen.block && lane < kWarpSize && group.lanes >> lane & 1;
    print_(fmt::format("{} block {} warp {:<2} threads {:<9} {}{}\n", is_chosen ? '*' : ' ', text_of(group.first.block),
                       group.first.index / kWarpSize, ranges_of(group.lanes, group.first.index), group.state,
                       group.frame.ptx_line ? " at " + place_of(group.frame) : ""));
  }
}

}  // namespace softwarp::cli
