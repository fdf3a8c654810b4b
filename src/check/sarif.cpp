#include "check/sarif.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

namespace softwarp::check {
namespace {

using Json = nlohmann::json;

// In a message, braces mark placeholders and [TEXT](TARGET) is a link. Source lines have both shapes.
std::string escaped(const std::string& text) {
  std::string message;
  for (const char c : text) {
    if (c == '{' || c == '}') message += c;
    if (c == '(' && message.ends_with(']')) message += ' ';
    message += c;
  }
  return message;
}

// Relative below the working folder, which is how code scanners match files to a repository's.
std::string uri_of(const std::string& file) {
  const std::filesystem::path relative =
      std::filesystem::path(file).lexically_relative(std::filesystem::current_path());
  const std::string path = relative.empty() || *relative.begin() == ".." ? file : relative.native();
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool is_plain = std::isalnum(c) || std::string_view("/-._~").find(char(c)) != std::string_view::npos;
    uri += is_plain ? std::string(1, char(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

Json sarif_location(const Json& event) {
  const bool has_source = event.contains("file");
  Json location;
  location["message"]["text"] = event["what"];
  location["physicalLocation"]["artifactLocation"]["uri"] = uri_of(event[has_source ? "file" : "module"]);
  location["physicalLocation"]["region"]["startLine"] = std::max(event[has_source ? "line" : "ptx_line"].get<int>(), 1);
  return location;
}

}  // namespace

std::string to_sarif(const Findings& findings) {
  Json run = {{"results", Json::array()}};
  Json& driver = run["tool"]["driver"] = {{"name", "softwarp check"}, {"rules", Json::array()}};
  for (const auto& [kind, count] : findings.kinds()) driver["rules"].push_back({{"id", kind}});
  const Json all = Json::parse(findings.json());
  for (const Json& finding : all["findings"]) {
    Json result = {{"ruleId", finding["kind"]}, {"level", "error"}, {"occurrenceCount", finding["count"]}};
    result["message"]["text"] = escaped(finding["text"]);
    Json events = finding["events"];
    for (const Json& call : finding.value("host", Json::array())) {
      if (call["stack"].empty() || !call["stack"][0].contains("file") || !call["at_fault"]) continue;
      events.emplace_back(call["stack"][0])["what"] = call["what"];
    }
    for (const Json& event : events) {
      result[result.contains("locations") ? "relatedLocations" : "locations"].push_back(sarif_location(event));
    }
    run["results"].push_back(result);
  }
  const Json log = {
      {"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}, {"runs", Json::array({run})}};
  return log.dump(2) + "\n";
}

}  // namespace softwarp::check
