#include <nlohmann/json.hpp>

#include <sstream>

#include "profile/profile.hpp"
#include "support/error.hpp"

namespace softwarp::profile {
namespace {

using Json = nlohmann::json;

Json json_of(const Counts& counts) {
  Json json;
  for (size_t i = 0; i < kCounters; ++i) json[std::string(kCounterNames[i])] = counts[i];
  return json;
}

Json json_of(const std::map<Line, Counts>& all) {
  Json lines = Json::array();
  for (const auto& [line, counts] : all) {
    lines.push_back({{"file", line.file}, {"line", line.number}, {"counts", json_of(counts)}});
    if (!line.instruction.empty()) lines.back()["instruction"] = line.instruction;
  }
  return lines;
}

void add_lines(std::map<Line, Counts>& all, const Json& lines) {
  for (const Json& line : lines) {
    Counts& counts = all[{line.at("file"), line.at("line"), line.value("instruction", "")}];
    for (size_t i = 0; i < kCounters; ++i)
      counts[i] += line.at("counts").value(std::string(kCounterNames[i]), uint64_t{0});
  }
}

Json json_of(const std::map<Shape, uint64_t>& all) {
  Json shapes = Json::array();
  for (const auto& [shape, launches] : all) {
    shapes.push_back({{"grid", shape.grid},
                      {"block", shape.block},
                      {"dynamic_shared_bytes", shape.dynamic_shared_bytes},
                      {"launches", launches}});
  }
  return shapes;
}

Json json_of(const Coverage& coverage) {
  Json all = Json::array();
  for (const auto& [file, lines] : coverage) {
    for (const auto& [number, line] : lines)
      all.push_back({{"file", file}, {"line", number}, {"threads", line.runs}, {"branches", line.branches}});
  }
  return all;
}

void add_one(Recording& recording, const Json& json) {
  for (const Json& each : json.at("kernels")) {
    KernelProfile& kernel = recording.kernels[each.at("name")];
    kernel.launches += each.at("launches").get<uint64_t>();
    for (const Json& shape : each.value("shapes", Json::array()))
      kernel.shapes[{shape.at("grid"), shape.at("block"), shape.at("dynamic_shared_bytes")}] +=
          shape.at("launches").get<uint64_t>();
    add_lines(kernel.lines, each.at("lines"));
    add_lines(kernel.calls, each.value("calls", Json::array()));
  }
  for (const Json& line : json.value("coverage", Json::array()))
    recording.coverage[line.at("file")][line.at("line")] += {line.at("threads"), line.at("branches")};
}

}  // namespace

std::string to_json(const Recording& recording, bool is_indented) {
  Json kernels = Json::array();
  for (const auto& [name, kernel] : recording.kernels) {
    kernels.push_back({{"name", name},
                       {"launches", kernel.launches},
                       {"shapes", json_of(kernel.shapes)},
                       {"counts", json_of(kernel.total())},
                       {"lines", json_of(kernel.lines)},
                       {"calls", json_of(kernel.calls)}});
  }
  const Json json{{"kernels", kernels}, {"coverage", json_of(recording.coverage)}};
  return json.dump(is_indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

void add_json(Recording& recording, const std::string& text) try {
  std::istringstream stream(text);
  for (Json json; !(stream >> std::ws).eof(); add_one(recording, json)) stream >> json;
} catch (const Json::exception& error) {
  fail(Failure::InvalidInput, "this is not what 'softwarp profile --json' writes: {}", error.what());
}

}  // namespace softwarp::profile
