#include "check/json.hpp"

#include <nlohmann/json.hpp>

#include "support/demangle.hpp"

namespace softwarp::check {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

Json json_of(const std::vector<Frame>& stack) {
  Json frames = Json::array();
  for (const Frame& frame : stack) {
    frames.push_back({{"function", frame.function}});
    if (!frame.file.empty()) frames.back().update({{"file", frame.file}, {"line", frame.line}});
  }
  return frames;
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
                 {"instruction", event.instruction},
                 {"stack", json_of(event.stack)}};
    if (!event.kernel.empty()) each["kernel"] = demangle(event.kernel);
    if (!event.file.empty()) each.update({{"file", event.file}, {"line", event.line}});
    json["events"].push_back(each);
  }
  json["host"] = Json::array();
  for (const HostEvent& event : finding.host) {
    json["host"].push_back({{"what", event.what}, {"at_fault", event.is_party}, {"stack", json_of(event.stack)}});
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

}  // namespace softwarp::check
