#include "check/json.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/demangle.hpp"
#include "support/error.hpp"

namespace softwarp::check {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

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

std::string to_json(const Finding& finding) {
  Json json = {{"kind", finding.kind},   {"message", finding.message}, {"id", finding.identity()},
               {"count", finding.count}, {"text", finding.text()},     {"events", Json::array()}};
  if (!finding.symbol.empty()) json["kernel"] = demangle(finding.symbol);
  for (const Event& event : finding.events) {
    Json each = {{"what", event.what},
                 {"block", {event.block.x, event.block.y, event.block.z}},
                 {"thread", {event.thread.x, event.thread.y, event.thread.z}},
                 {"module", event.module},
                 {"ptx_line", event.ptx_line},
                 {"instruction", event.instruction}};
    if (!event.file.empty()) each.update({{"file", event.file}, {"line", event.line}});
    json["events"].push_back(each);
  }
  return dump(json, -1);
}

std::optional<std::string> Findings::add(const std::string& line) {
  const Json json = Json::parse(line);
  const auto [entry, is_new] = by_identity_.try_emplace(json.at("id"), entries_.size());
  if (is_new) entries_.push_back({line});
  entries_[entry->second].count += json.at("count").get<uint64_t>();
  if (!is_new) return std::nullopt;
  ++kinds_[json.at("kind")];
  return json.at("text").get<std::string>();
}

std::string Findings::json() const {
  Json all = {{"findings", Json::array()}};
  for (const Entry& entry : entries_) all["findings"].emplace_back(Json::parse(entry.line))["count"] = entry.count;
  return dump(all, 2) + "\n";
}

std::string Findings::sarif() const {
  Json run = {{"results", Json::array()}};
  Json& driver = run["tool"]["driver"] = {{"name", "softwarp check"}, {"rules", Json::array()}};
  for (const auto& [kind, count] : kinds_) driver["rules"].push_back({{"id", kind}});
  for (const Entry& entry : entries_) {
    const Json finding = Json::parse(entry.line);
    Json result = {{"ruleId", finding["kind"]}, {"level", "error"}, {"occurrenceCount", entry.count}};
    result["message"]["text"] = finding["text"];
    for (const Json& event : finding["events"]) {
      result[result.contains("locations") ? "relatedLocations" : "locations"].push_back(sarif_location(event));
    }
    run["results"].push_back(result);
  }
  const Json log = {
      {"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}, {"runs", Json::array({run})}};
  return dump(log, 2) + "\n";
}

}  // namespace softwarp::check
