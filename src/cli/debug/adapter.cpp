// The Debug Adapter Protocol. Its threads are those of the block that has stopped, numbered from 1.
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/debug/console.hpp"
#include "cli/debug/front_ends.hpp"
#include "cli/text.hpp"
#include "exec/lanes.hpp"
#include "support/error.hpp"
#include "support/names.hpp"

namespace softwarp::cli {
namespace {

using debug::Motion;
using nlohmann::json;

// Reads nothing ahead, so that standard input can be polled. Null at its end.
json read_message() {
  constexpr std::string_view kLength = "Content-Length: ";
  constexpr size_t kMaxHeader = 1 << 12;
  std::string header;
  for (char c = 0; !header.ends_with("\r\n\r\n") && header.size() < kMaxHeader; header += c) {
    if (read(STDIN_FILENO, &c, 1) != 1) return nullptr;
  }
  const size_t at = header.find(kLength);
  if (at == std::string::npos) fail(Failure::InvalidInput, "the editor sent a message with no Content-Length");
  const size_t digits = at + kLength.size();
  std::string body(parse_count(header.substr(digits, header.find('\r', digits) - digits), "Content-Length", 0, 1 << 24),
                   '\0');
  for (size_t done = 0; done < body.size();) {
    const ssize_t count = read(STDIN_FILENO, body.data() + done, body.size() - done);
    if (count <= 0) return nullptr;
    done += count;
  }
  return json::parse(body);
}

class Adapter {
 public:
  explicit Adapter(Program program) : program_(std::move(program)) { program_.captures_output = true; }

  void run() {
    while (!has_quit_) {
      if (session_.is_running() && !session_.is_stopped() && !follow_program()) continue;
      const json request = read_message();
      if (request.is_null()) return;
      if (request.value("type", "") == "request") serve(request);
    }
  }

 private:
  struct FrameId {
    debug::Thread thread;
    uint32_t number;
  };
  // Something that the editor may open: a list of variables, or a value's parts.
  struct Container {
    FrameId frame;
    Scope::Named (Scope::*list)() const = nullptr;
    Value value;
    std::string path;  // an expression for the value
  };

  void send(json message) {
    message["seq"] = ++sequence_;
    const std::string text = message.dump(-1, ' ', false, json::error_handler_t::replace);
    fmt::print("Content-Length: {}\r\n\r\n{}", text.size(), text);
    std::fflush(stdout);
  }

  void emit(const char* event, const json& body = json::object()) {
    send({{"type", "event"}, {"event", event}, {"body", body}});
  }
  void output(const char* category, const std::string& text) {
    emit("output", {{"category", category}, {"output", text}});
  }

  void serve(const json& request) {
    const std::string command = request.value("command", "");
    json response = {
        {"type", "response"}, {"request_seq", request.value("seq", 0)}, {"command", command}, {"success", true}};
    try {
      const json arguments = request.value("arguments", json::object());
      const json body = answer(command, arguments.is_null() ? json::object() : arguments);
      response["body"] = body.is_null() ? json::object() : body;
    } catch (const std::exception& error) {
      response["success"] = false;
      response["message"] = error.what();
      response["body"]["error"] = {{"id", 1}, {"format", "{_why}"}, {"variables", {{"_why", error.what()}}}};
    }
    send(response);
    if (command == "initialize") emit("initialized");
    if (command == "terminate") emit("terminated");
  }

  // Says whether the editor has something to say.
  bool follow_program() {
    using Kind = Session::Outcome::Kind;
    const Session::Outcome outcome = session_.wait(STDIN_FILENO);
    if (outcome.kind == Kind::Output) output("stdout", outcome.text);
    if (outcome.kind == Kind::Stopped) announce();
    if (outcome.kind == Kind::Exited) {
      emit("exited", {{"exitCode", outcome.status}});
      emit("terminated");
    }
    return outcome.kind == Kind::Input;
  }

  void announce() {
    using Kind = debug::Event::Kind;
    const Session::Stop& stop = session_.stop();
    frames_.clear();
    containers_.clear();
    const std::map<Kind, const char*> reasons{{Kind::Breakpoint, "breakpoint"}, {Kind::Watchpoint, "data breakpoint"},
                                              {Kind::Stepped, "step"},          {Kind::Trap, "breakpoint"},
                                              {Kind::Poked, "pause"},           {Kind::Finding, "exception"},
                                              {Kind::Fault, "exception"}};
    if (!stop.reason.empty()) output("console", stop.reason + "\n");
    emit("stopped", {{"reason", stop.reason == "Interrupted" ? "pause" : reasons.at(stop.event.kind)},
                     {"threadId", stop.thread.index + 1},
                     {"allThreadsStopped", true},
                     {"text", stop.reason.substr(0, stop.reason.find('\n'))}});
  }

  json answer(const std::string& command, const json& arguments) {
    const std::map<std::string, Motion> motions{
        {"continue", Motion::Continue}, {"next", Motion::Next}, {"stepIn", Motion::Step}, {"stepOut", Motion::Finish}};
    if (motions.contains(command)) return move(motions.at(command), arguments);
    if (command == "initialize") return capabilities();
    if (command == "launch" || command == "configurationDone") return prepare(command == "launch", arguments);
    if (command == "setBreakpoints") return set_line_breakpoints(arguments);
    if (command == "setFunctionBreakpoints")
      return replace("functions", arguments, [&](const json& each) { return add_breakpoint(each.at("name"), each); });
    if (command == "setDataBreakpoints")
      return replace("data", arguments, [&](const json& each) { return session_.add_watchpoint(each.at("dataId")); });
    if (command == "dataBreakpointInfo") return watchable(arguments);
    if (command == "setExceptionBreakpoints") return nullptr;
    if (command == "threads") return threads();
    if (command == "stackTrace") return stack_trace(arguments);
    if (command == "scopes") return scopes(frame_of(arguments));
    if (command == "variables") return variables(arguments);
    if (command == "evaluate") return evaluate(arguments);
    if (command == "source") return {{"content", ptx_texts_.at(arguments.at("sourceReference").get<size_t>() - 1)}};
    if (command == "pause") {
      output("console", session_.interrupt() + "\n");
      return nullptr;
    }
    if (command != "terminate" && command != "disconnect")
      fail(Failure::Unsupported, "the request '{}' is not supported", command);
    session_.kill();
    has_quit_ = command == "disconnect";
    return nullptr;
  }

  static json capabilities() {
    json all;
    for (const char* name : {"ConfigurationDoneRequest", "FunctionBreakpoints", "ConditionalBreakpoints",
                             "DataBreakpoints", "EvaluateForHovers", "SteppingGranularity", "TerminateRequest"})
      all[std::string("supports") + name] = true;
    return all;
  }

  // The program starts once the editor has both named it and set its breakpoints, in either order.
  json prepare(bool is_launch, const json& arguments) {
    if (is_launch) {
      if (arguments.contains("program")) program_.command = {arguments.at("program").get<std::string>()};
      if (program_.command.empty()) fail(Failure::InvalidInput, "the launch configuration needs a \"program\"");
      for (const json& each : arguments.value("args", json::array()))
        program_.command.push_back(each.get<std::string>());
      program_.directory = arguments.value("cwd", "");
      program_.environment = arguments.value("env", program_.environment);
      program_.checks |= arguments.value("check", false);
      if (arguments.value("stopOnEntry", false)) session_.add_breakpoint("*", true);
    }
    (is_launch ? is_launched_ : is_configured_) = true;
    if (is_launched_ && is_configured_) session_.start(program_);
    return nullptr;
  }

  int add_breakpoint(const std::string& place, const json& given) {
    const std::string condition = given.value("condition", "");
    return session_.add_breakpoint(condition.empty() ? place : place + " if " + condition);
  }

  template <typename Add>
  json replace(const std::string& group, const json& arguments, Add add) {
    for (const int id : std::exchange(groups_[group], {})) {
      if (session_.breakpoints().contains(id)) session_.remove(id);
    }
    json results = json::array();
    for (const json& each : arguments.value("breakpoints", json::array())) {
      try {
        results.push_back({{"id", groups_[group].emplace_back(add(each))}, {"verified", true}});
      } catch (const Error& error) {
        results.push_back({{"verified", false}, {"message", error.what()}});
      }
      if (each.contains("line")) results.back()["line"] = each.at("line");
    }
    return {{"breakpoints", results}};
  }

  json set_line_breakpoints(const json& arguments) {
    const json& source = arguments.at("source");
    const std::string file =
        source.value("sourceReference", 0) ? source.value("name", "ptx") : source.at("path").get<std::string>();
    return replace("file " + file, arguments, [&](const json& each) {
      return add_breakpoint(fmt::format("{}:{}", file, each.at("line").get<int>()), each);
    });
  }

  json watchable(const json& arguments) {
    std::string path = arguments.at("name");
    if (const size_t reference = arguments.value("variablesReference", 0))
      path = path_of(containers_.at(reference - 1), path);
    const Scope scope = session_.scope();
    if (!parse_expression(path)(scope).place) return {{"dataId", nullptr}, {"description", "it is not in memory"}};
    return {{"dataId", path}, {"description", path}, {"accessTypes", {"write"}}};
  }

  debug::Thread thread_of(const json& arguments) const {
    return {session_.stop().thread.block, arguments.at("threadId").get<uint32_t>() - 1};
  }

  json move(Motion motion, const json& arguments) {
    if (motion != Motion::Continue && thread_of(arguments) != session_.stop().thread)
      session_.select(thread_of(arguments));
    session_.resume(arguments.value("granularity", "") == "instruction" ? Motion::Instruction : motion);
    return motion == Motion::Continue ? json{{"allThreadsContinued", true}} : json::object();
  }

  json threads() const {
    json all = json::array();
    if (!session_.is_stopped() || !session_.stop().has_thread())
      return {{"threads", {{{"id", 1}, {"name", "device"}}}}};
    const Session::Stop& stop = session_.stop();
    std::map<uint32_t, std::string> states;
    for (const debug::Group& group : session_.groups()) {
      if (group.first.block != stop.thread.block || group.state == "exited") continue;
      for (const unsigned lane : exec::LanesOf(group.lanes)) states[group.first.index + lane] = group.state;
    }
    for (const auto& [index, state] : states) {
      all.push_back({{"id", index + 1},
                     {"name", fmt::format("block {}, thread {}: {}", text_of(stop.thread.block),
                                          text_of(coordinates_of(index, stop.event.block_size)), state)}});
    }
    return {{"threads", all}};
  }

  json source_of(const debug::Frame& frame) {
    if (frame.line) {
      const auto path = std::filesystem::absolute(std::filesystem::path(program_.directory) / frame.file);
      return {{"name", path.filename().string()},
              {"path", path.string()},
              {"presentationHint", frame.is_library ? "deemphasize" : "normal"}};
    }
    auto known = std::ranges::find(ptx_texts_, session_.ptx_of(frame));
    if (known == ptx_texts_.end()) known = ptx_texts_.insert(known, session_.ptx_of(frame));
    return {{"name", frame.module}, {"sourceReference", known - ptx_texts_.begin() + 1}};
  }

  json stack_trace(const json& arguments) {
    const Session::Stop& stop = session_.stop();
    const debug::Thread thread = thread_of(arguments);
    const std::vector<debug::Frame> frames = stop.has_thread() ? session_.frames(thread) : std::vector<debug::Frame>();
    // Editors show the first frame, and a step may have ended before calls that are inlined there.
    const uint32_t hidden = thread == stop.thread && stop.event.kind == debug::Event::Kind::Stepped ? stop.frame : 0;
    json all = json::array();
    for (uint32_t number = hidden + arguments.value("startFrame", 0); number < frames.size(); ++number) {
      const debug::Frame& frame = frames[number];
      frames_.push_back({thread, number});
      all.push_back({{"id", frames_.size()},
                     {"name", base_name(frame.function)},
                     {"source", source_of(frame)},
                     {"line", frame.line ? frame.line : frame.ptx_line},
                     {"column", 1}});
    }
    return {{"stackFrames", all}, {"totalFrames", frames.size() - hidden}};
  }

  FrameId frame_of(const json& arguments) const {
    if (!arguments.contains("frameId")) return {session_.stop().thread, session_.stop().frame};
    return frames_.at(arguments.at("frameId").get<size_t>() - 1);
  }

  json scopes(FrameId frame) {
    json all = json::array();
    for (const auto& [name, list] : {std::pair("Arguments", &Scope::arguments),
                                     {"Locals", &Scope::locals},
                                     {"Shared", &Scope::shared_variables},
                                     {"Registers", &Scope::registers}}) {
      containers_.push_back({frame, list});
      all.push_back(
          {{"name", name}, {"variablesReference", containers_.size()}, {"expensive", list == &Scope::registers}});
    }
    return {{"scopes", all}};
  }

  static std::string path_of(const Container& parent, const std::string& name) {
    if (parent.list) return name;
    if (name == "*") return "(*" + parent.path + ")";
    return parent.path + (name.starts_with('[') || name.empty() ? "" : ".") + name;
  }

  json describe(FrameId frame, const Scope& scope, const Value& value, const std::string& path,
                const char* text_field) {
    json described = {{text_field, scope.show(value)}, {"type", value.type->name}, {"variablesReference", 0}};
    const bool points = value.type->kind == Type::Kind::Pointer && value.type->target()->kind != Type::Kind::Void;
    if (!value.absence.empty() || !(points || value.type->is_aggregate())) return described;
    containers_.push_back({frame, nullptr, value, path});
    described["variablesReference"] = containers_.size();
    return described;
  }

  static Scope::Named parts_of(const Value& given, const Scope& scope) {
    constexpr uint64_t kMaxElements = 1024;
    const Value value = referent(given, scope);
    Scope::Named parts;
    for (const Type::Member& member : value.type->members)
      parts.emplace_back(member.name, member_of(value, member, scope));
    if (value.type->kind == Type::Kind::Pointer) parts.emplace_back("*", element_of(value, 0, scope));
    const uint64_t count = value.type->kind == Type::Kind::Array
                               ? value.type->bytes / std::max<uint64_t>(value.type->target()->bytes, 1)
                               : 0;
    for (uint64_t i = 0; i < std::min(count, kMaxElements); ++i)
      parts.emplace_back(fmt::format("[{}]", i), element_of(value, int64_t(i), scope));
    return parts;
  }

  json variables(const json& arguments) {
    const Container container = containers_.at(arguments.at("variablesReference").get<size_t>() - 1);
    const Scope scope = session_.scope(container.frame.thread, container.frame.number);
    json all = json::array();
    for (const auto& [name, value] : container.list ? (scope.*container.list)() : parts_of(container.value, scope)) {
      all.push_back(describe(container.frame, scope, value, path_of(container, name), "value"));
      all.back()["name"] = name;
      all.back()["evaluateName"] = path_of(container, name);
    }
    return {{"variables", all}};
  }

  // In the editor's console, the terminal's commands work too, by their full names.
  json evaluate(const json& arguments) {
    const std::string text = arguments.at("expression");
    const FrameId frame = frame_of(arguments);
    const std::string word = text.substr(0, text.find_first_of(" /"));
    if (arguments.value("context", "") != "repl" || !Console::is_command(word) || word == "kill") {
      const Scope scope = session_.scope(frame.thread, frame.number);
      return describe(frame, scope, parse_expression(text)(scope), "(" + text + ")", "result");
    }
    session_.select(frame.thread);
    session_.select_frame(frame.number);
    std::string printed;
    if (Console(session_, [&](const std::string& more) { printed += more; }).execute(text).kind !=
        Console::Action::Kind::None)
      fail(Failure::InvalidInput, "use the editor's own command for that");
    return {{"result", printed}, {"variablesReference", 0}};
  }

  Program program_;
  Session session_;
  int sequence_ = 0;
  bool is_launched_ = false;
  bool is_configured_ = false;
  bool has_quit_ = false;
  std::map<std::string, std::vector<int>> groups_;  // of breakpoints that the editor sets together
  std::vector<FrameId> frames_;
  std::vector<Container> containers_;
  std::vector<std::string> ptx_texts_;
};

}  // namespace

int debug_for_editor(Program program) {
  Debuggee::catch_interrupts();
  Adapter(std::move(program)).run();
  return kSuccess;
}

}  // namespace softwarp::cli
