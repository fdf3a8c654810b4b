#include <nlohmann/json.hpp>

#include "profile/profile.hpp"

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

}  // namespace

std::string to_json(const Profile& profile, bool is_indented) {
  Json kernels = Json::array();
  for (const auto& [name, kernel] : profile) {
    kernels.push_back({{"name", name},
                       {"launches", kernel.launches},
                       {"counts", json_of(kernel.total())},
                       {"lines", json_of(kernel.lines)},
                       {"calls", json_of(kernel.calls)}});
  }
  return Json{{"kernels", kernels}}.dump(is_indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

void add_json(Profile& profile, const std::string& text) {
  const Json json = Json::parse(text);
  for (const Json& each : json.at("kernels")) {
    KernelProfile& kernel = profile[each.at("name")];
    kernel.launches += each.at("launches").get<uint64_t>();
    add_lines(kernel.lines, each.at("lines"));
    add_lines(kernel.calls, each.value("calls", Json::array()));
  }
}

}  // namespace softwarp::profile
