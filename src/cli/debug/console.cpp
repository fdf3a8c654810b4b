#include "cli/debug/console.hpp"

#include <algorithm>
#include <span>

#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/text_file.hpp"

namespace softwarp::cli {
namespace {

using Action = Console::Action;
using debug::Motion;
using Rest = const std::string&;

debug::Triple parse_triple(Rest text, debug::Triple size, const char* what) {
  const std::string bare = tidy_line(replaced(replaced(text, '(', ""), ')', ""));
  const std::vector<std::string_view> parts = split(bare, ',');
  if (parts.size() > 3) fail(Failure::InvalidInput, "a {} is X[,Y[,Z]]", what);
  debug::Triple index{};
  for (size_t i = 0; i < parts.size(); ++i)
    index[i] =
        parse_count(tidy_line(std::string(parts[i])), fmt::format("the {}'s {}", what, "xyz"[i]), 0, size[i] - 1);
  return index;
}

int64_t count_in(Rest rest) { return rest.empty() ? 1 : int64_t(parse_count(rest, "the count", 0, INT32_MAX)); }

}  // namespace

struct Console::Verb {
  std::string_view name;
  std::string_view short_name;
  std::string_view operands;
  std::string_view help;
  void (*run)(Console& console, Rest rest, Radix radix);
  Action action;
};

const Console::Verb Console::kVerbs[] = {
    {"break", "b", "PLACE [if CONDITION]", "stop at FILE:LINE, ptx:LINE, or a kernel or function",
     [](Console& c, Rest rest, Radix) { c.set_breakpoint(rest, false); }},
    {"tbreak", "", "PLACE [if CONDITION]", "the same, once",
     [](Console& c, Rest rest, Radix) { c.set_breakpoint(rest, true); }},
    {"watch", "", "EXPRESSION", "stop when a thread changes this memory",
     [](Console& c, Rest rest, Radix) { c.watch(rest); }},
    {"delete", "d", "[NUMBER]...", "remove these breakpoints, or all",
     [](Console& c, Rest rest, Radix) { c.remove(rest); }},
    {"run", "r", "", "start the program afresh", nullptr, {Action::Kind::Run}},
    {"continue", "c", "", "go on", nullptr, {Action::Kind::Resume, Motion::Continue}},
    {"step", "s", "", "to the thread's next line, into calls", nullptr, {Action::Kind::Resume, Motion::Step}},
    {"next", "n", "", "to its next line, over calls", nullptr, {Action::Kind::Resume, Motion::Next}},
    {"finish", "fin", "", "out of this frame", nullptr, {Action::Kind::Resume, Motion::Finish}},
    {"stepi", "si", "", "to its next PTX instruction", nullptr, {Action::Kind::Resume, Motion::Instruction}},
    {"backtrace", "bt", "", "the thread's calls, inlined ones too", [](Console& c, Rest, Radix) { c.backtrace(); }},
    {"where", "", "", "the same", [](Console& c, Rest, Radix) { c.backtrace(); }},
    {"frame", "f", "[NUMBER]", "choose one of those",
     [](Console& c, Rest rest, Radix) { c.choose_frame(rest.empty() ? c.session_.stop().frame : count_in(rest)); }},
    {"up", "", "[COUNT]", "choose a caller",
     [](Console& c, Rest rest, Radix) { c.choose_frame(c.session_.stop().frame + count_in(rest)); }},
    {"down", "", "[COUNT]", "choose a callee",
     [](Console& c, Rest rest, Radix) { c.choose_frame(c.session_.stop().frame - count_in(rest)); }},
    {"list", "l", "[LINE|ptx]", "show the source, or the PTX", [](Console& c, Rest rest, Radix) { c.list(rest); }},
    {"print", "p", "[/x] EXPRESSION", "show a value; *POINTER@COUNT is an array",
     [](Console& c, Rest rest, Radix radix) { c.print(rest, radix); }},
    {"lanes", "", "[/x] EXPRESSION", "the same, for each thread of the warp",
     [](Console& c, Rest rest, Radix radix) { c.lanes(rest, radix); }},
    {"info", "i", "WHAT", "show locals, args, shared, registers, warps or breakpoints",
     [](Console& c, Rest rest, Radix) { c.info(rest); }},
    {"thread", "t", "[X[,Y[,Z]]]", "choose a thread of the block",
     [](Console& c, Rest rest, Radix) { c.choose_thread(rest); }},
    {"block", "", "[X[,Y[,Z]]]", "choose a block that is running",
     [](Console& c, Rest rest, Radix) { c.choose_block(rest); }},
    {"kill", "k", "", "end the program", [](Console& c, Rest, Radix) { c.session_.kill(); }},
    {"help", "h", "", "show this list", [](Console& c, Rest, Radix) { c.help(); }},
    {"quit", "q", "", "end the program and the debugger", nullptr, {Action::Kind::Quit}},
};

bool Console::is_command(std::string_view word) { return std::ranges::count(kVerbs, word, &Verb::name); }

Action Console::execute(const std::string& line) {
  const std::string text = tidy_line(line);
  if (text.empty() || text.starts_with('#')) return {};
  const std::string word = text.substr(0, text.find_first_of(" /"));
  std::string rest = tidy_line(text.substr(word.size()));
  const auto* verb = std::ranges::find_if(
      kVerbs, [&](const Verb& each) { return word == each.name || (!word.empty() && word == each.short_name); });
  if (verb == std::end(kVerbs)) fail(Failure::InvalidInput, "there is no command '{}'; try 'help'", word);
  if (verb->operands.empty() && !rest.empty()) fail(Failure::InvalidInput, "nothing may follow '{}'", verb->name);
  const bool is_hexadecimal = verb->operands.starts_with("[/x]") && rest.starts_with("/x");
  if (is_hexadecimal) rest = tidy_line(rest.substr(2));
  if (verb->run) verb->run(*this, rest, is_hexadecimal ? Radix::Hexadecimal : Radix::Natural);
  if (verb->action.kind != Action::Kind::None) has_stepped_instruction_ = verb->action.motion == Motion::Instruction;
  return verb->action;
}

void Console::help() {
  for (const Verb& verb : kVerbs) {
    print_(
        fmt::format("  {:<30} {:<4} {}\n", fmt::format("{} {}", verb.name, verb.operands), verb.short_name, verb.help));
  }
}

void Console::set_breakpoint(Rest rest, bool is_temporary) {
  std::string location = rest;
  const std::string first = rest.substr(0, rest.find(' '));
  if (first.find_first_not_of("0123456789") == std::string::npos || first == "if") {
    if (!session_.is_stopped())
      fail(Failure::InvalidInput, "a breakpoint needs FILE:LINE, ptx:LINE or a function's name");
    const debug::Frame frame = session_.frame();
    const bool has_number = !first.empty() && first != "if";
    const std::string own_line = has_number ? "" : fmt::format("{} ", frame.line ? frame.line : frame.ptx_line);
    location = tidy_line(fmt::format("{}:{}{}", frame.line ? frame.file : frame.module, own_line, rest));
  }
  print_(fmt::format("Breakpoint {} at {}\n", session_.add_breakpoint(location, is_temporary), location));
}

void Console::watch(Rest rest) { print_(fmt::format("Watchpoint {}: {}\n", session_.add_watchpoint(rest), rest)); }

void Console::remove(Rest rest) {
  while (rest.empty() && !session_.breakpoints().empty()) session_.remove(session_.breakpoints().begin()->first);
  for (const std::string_view number : split(rest, ' ')) {
    if (!number.empty()) session_.remove(int(parse_count(number, "a breakpoint's number", 1, INT32_MAX)));
  }
}

void Console::choose_frame(int64_t number) {
  session_.select_frame(number < 0 ? UINT32_MAX : uint32_t(number));
  say_frame(true);
}

void Console::choose_thread(Rest rest) {
  const Session::Stop& stop = session_.stop();
  if (!rest.empty()) {
    const debug::Triple size = stop.event.block_size;
    const auto [x, y, z] = parse_triple(rest, size, "thread");
    session_.select({stop.thread.block, (z * size[1] + y) * size[0] + x});
  }
  say_thread();
  say_frame(true);
}

void Console::choose_block(Rest rest) {
  const Session::Stop& stop = session_.stop();
  if (!rest.empty()) session_.select({parse_triple(rest, stop.event.grid, "block"), stop.thread.index});
  say_thread();
  say_frame(true);
}

}  // namespace softwarp::cli
