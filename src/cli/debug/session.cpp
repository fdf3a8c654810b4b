#include "cli/debug/session.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <csignal>

#include "cli/text.hpp"
#include "exec/lanes.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/text_file.hpp"

namespace softwarp::cli {
namespace {

using debug::Motion;
using debug::Request;
using EventKind = debug::Event::Kind;

debug::Breakpoint parse_location(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string last = colon == std::string::npos ? "" : text.substr(colon + 1);
  if (text.empty()) fail(Failure::InvalidInput, "a breakpoint needs FILE:LINE, ptx:LINE or a function's name");
  if (last.empty() || last.find_first_not_of("0123456789") != std::string::npos) return {.function = text};
  return {.file = text.substr(0, colon), .line = uint32_t(parse_count(last, "the line", 1, UINT32_MAX))};
}

}  // namespace

std::string text_of(debug::Triple triple) { return fmt::format("({},{},{})", triple[0], triple[1], triple[2]); }

int Session::add_breakpoint(const std::string& location, bool is_temporary) {
  const size_t condition = location.find(" if ");
  Breakpoint added{.text = location, .is_temporary = is_temporary};
  added.where = parse_location(tidy_line(location.substr(0, condition)));
  if (condition != std::string::npos) added.condition = parse_expression(location.substr(condition + 4));
  added.where.id = ++last_id_;
  breakpoints_[last_id_] = std::move(added);
  tell_program();
  return last_id_;
}

int Session::add_watchpoint(const std::string& expression) {
  constexpr uint64_t kMaxBytes = 1 << 16;
  const Scope here = scope();
  Value value = parse_expression(expression)(here);
  // A bare address stands for the word there.
  if (!value.place && value.absence.empty() && std::isdigit(static_cast<unsigned char>(expression[0])))
    value = {builtin_type("unsigned"), Place{.address = integer_of(value, here)}};
  if (!value.place) fail(Failure::InvalidInput, "only memory can be watched, and {} is not in it", expression);
  if (value.type->bytes > kMaxBytes) fail(Failure::Limit, "at most {} bytes can be watched", kMaxBytes);
  here.read(*value.place, value.type->bytes);
  Breakpoint added{.text = expression, .watched_type = value.type, .launch = stop_->event.launch, .is_located = true};
  added.watch = {++last_id_, *value.place, uint32_t(value.type->bytes)};
  if (value.place->space != debug::Space::Generic) added.owner = stop_->thread;
  breakpoints_[last_id_] = std::move(added);
  return last_id_;
}

void Session::remove(int id) {
  if (!breakpoints_.erase(id)) fail(Failure::InvalidInput, "there is no breakpoint {}", id);
  tell_program();
}

// A program that is stopped learns of changes when it resumes.
void Session::tell_program() {
  if (debuggee_ && !stop_) debuggee_->tell_all(Request::Kind::Poke);
}

debug::Orders Session::orders(Motion motion) const {
  debug::Orders orders{.motion = motion};
  for (const auto& [id, each] : breakpoints_) {
    if (each.watch) {
      orders.watchpoints.push_back(*each.watch);
    } else {
      orders.breakpoints.push_back(each.where);
    }
  }
  if (interrupts_) orders.breakpoints.push_back({.function = "*"});
  return orders;
}

void Session::start(const Program& program) {
  kill();
  for (auto& [id, each] : breakpoints_) each.launch = 0;
  debuggee_.emplace(program);
}

void Session::kill() {
  std::erase_if(breakpoints_, [](const auto& entry) { return entry.second.watch.has_value(); });
  stop_.reset();
  debuggee_.reset();
  modules_ = {};
  interrupts_ = 0;
}

void Session::resume(Motion motion) {
  const Stop& from = stop();
  debug::Orders given = orders(from.has_thread() ? motion : Motion::Continue);
  given.thread = from.thread;
  given.frame = from.frame;
  stop_.reset();
  debuggee_->resume(given);
}

std::string Session::interrupt() {
  if (!debuggee_ || stop_) return "";
  debuggee_->tell_all(++interrupts_ == 1 ? Request::Kind::Poke : Request::Kind::Abort);
  return interrupts_ == 1 ? "Stopping at the next instruction of an interpreted kernel, or at the next launch. "
                            "Interrupt again to end a kernel that runs compiled."
                          : "Ending the kernels that run compiled. Interrupt again to kill the program.";
}

Session::Outcome Session::wait(int input) {
  using Happening = Debuggee::Happening;
  for (;;) {
    Happening happening = debuggee_->wait(input);
    if (happening.kind == Happening::Kind::Input) return {Outcome::Kind::Input};
    if (happening.kind == Happening::Kind::Output) return {Outcome::Kind::Output, happening.output};
    if (happening.kind == Happening::Kind::Interrupt && interrupts_ < 2)
      return {Outcome::Kind::Output, interrupt() + "\n"};
    if (happening.kind != Happening::Kind::Event) {
      kill();
      return {.kind = Outcome::Kind::Exited,
              .status = happening.kind == Happening::Kind::Exit ? happening.status : 128 + SIGKILL};
    }
    Stop stop{std::move(happening.event)};
    if (stops_for(stop)) {
      interrupts_ = 0;
      stop_ = std::move(stop);
      return {Outcome::Kind::Stopped};
    }
    debuggee_->resume(orders(Motion::Keep));
  }
}

bool Session::stops_for(Stop& stop) {
  const debug::Event& event = stop.event;
  for (const int id : event.located) {
    if (breakpoints_.contains(id)) breakpoints_[id].is_located = true;
  }
  if (event.kind == EventKind::Launch) {
    std::erase_if(breakpoints_,
                  [&](const auto& entry) { return entry.second.owner && entry.second.launch != event.launch; });
    return false;
  }
  stop.thread = {event.first.block, event.first.index + std::countr_zero(event.lanes) % exec::kWarpSize};
  stop.reason = event.kind == EventKind::Trap ? "Stopped by __brkpt()" : event.message;
  const bool is_conditional =
      event.kind == EventKind::Breakpoint || event.kind == EventKind::Watchpoint || event.kind == EventKind::Poked;
  if (is_conditional && std::ranges::none_of(event.ids, [&](int id) { return hits(id, stop); })) {
    if (!interrupts_) return false;
    stop.reason = "Interrupted";
  }
  if (stop.has_thread()) stop.frame = event.kind == EventKind::Stepped ? event.frame : users_frame(stop.thread);
  return true;
}

// Chooses the first lane for which it does, and says why.
bool Session::hits(int id, Stop& stop) {
  const auto found = breakpoints_.find(id);
  if (found == breakpoints_.end()) return false;
  Breakpoint& breakpoint = found->second;
  const debug::Event& event = stop.event;
  const bool names_kernel =
      !breakpoint.where.function.empty() && matches_kernel(breakpoint.where.function, event.kernel);
  if (names_kernel && !breakpoint.condition && breakpoint.launch == event.launch) return false;
  for (const unsigned lane : exec::LanesOf(event.lanes)) {
    const debug::Thread thread{event.first.block, event.first.index + lane};
    if (breakpoint.owner && (breakpoint.owner->block != thread.block ||
                             (breakpoint.watch->place.space == debug::Space::Local && *breakpoint.owner != thread))) {
      continue;
    }
    const Scope scope(*debuggee_, modules_, event, thread, 0);
    stop.reason = fmt::format("{} {}", breakpoint.watch ? "Watchpoint" : "Breakpoint", id);
    try {
      if (breakpoint.condition && !is_true(breakpoint.condition(scope), scope)) continue;
    } catch (const Error& error) {
      stop.reason += fmt::format(", whose condition failed: {}", error.what());
    }
    if (breakpoint.watch) {
      stop.reason += fmt::format(": {}\nOld value = {}\nNew value = {}", breakpoint.text,
                                 scope.show({.type = breakpoint.watched_type, .bytes = event.old_value}),
                                 scope.show({breakpoint.watched_type, breakpoint.watch->place}));
    }
    stop.thread = thread;
    breakpoint.launch = event.launch;
    ++breakpoint.hits;
    if (breakpoint.is_temporary) breakpoints_.erase(found);
    return true;
  }
  return false;
}

uint32_t Session::users_frame(debug::Thread thread) const {
  const std::vector<debug::Frame> all = frames(thread);
  const auto own = std::ranges::find_if(all, [](const debug::Frame& frame) { return frame.line && !frame.is_library; });
  return own == all.end() ? 0 : own - all.begin();
}

const Session::Stop& Session::stop() const {
  if (!stop_) fail(Failure::InvalidInput, "the program is not {}", debuggee_ ? "stopped" : "running");
  return *stop_;
}

void Session::select(debug::Thread thread) {
  if (!stop().has_thread()) fail(Failure::InvalidInput, "no thread can be looked at here");
  stop_->frame = users_frame(thread);
  stop_->thread = thread;
}

void Session::select_frame(uint32_t frame) {
  if (frame >= frames(stop().thread).size()) fail(Failure::InvalidInput, "there is no such frame");
  stop_->frame = frame;
}

std::vector<debug::Frame> Session::frames(debug::Thread thread) const {
  std::vector<debug::Frame> all = debuggee_->ask({.kind = Request::Kind::Frames, .thread = thread}).frames;
  for (debug::Frame& frame : all) {
    if (frame.function.empty())
      frame.function = modules_.debug_info(*debuggee_, frame).inlined_function(frame.ptx_line);
  }
  return all;
}

debug::Frame Session::frame() const {
  const std::vector<debug::Frame> all = frames(stop().thread);
  if (all.empty()) fail(Failure::InvalidInput, "this thread has not started");
  return all[stop_->frame];
}

std::vector<debug::Group> Session::groups() const {
  stop();
  return debuggee_->ask({.kind = Request::Kind::Groups}).groups;
}

Scope Session::scope(debug::Thread thread, uint32_t frame) {
  const debug::Event& event = stop().event;
  return {*debuggee_, modules_, event, thread, frame};
}

}  // namespace softwarp::cli
