#include <fmt/core.h>

#include "profile/digest.hpp"
#include "support/names.hpp"

namespace softwarp::profile {
namespace {

std::string row(std::string_view name, uint64_t before, uint64_t now) {
  if (before == now) return "";
  const std::string change = before ? fmt::format("{:+.1f}%", 100 * (double(now) / double(before) - 1)) : "new";
  return fmt::format("  {:20}{:>16} -> {:<16}{}\n", name, grouped(before), grouped(now), change);
}

std::string changes(const KernelProfile& before, const KernelProfile& now) {
  const Counts first = before.total();
  const Counts second = now.total();
  std::string text = row("launches", before.launches, now.launches) +
                     row("warp instructions", first.instructions(), second.instructions());
  for (size_t counter = 0; counter < kCounters; ++counter)
    text += row(kCounterNames[counter], first[counter], second[counter]);
  return text;
}

}  // namespace

std::string comparison(const Profile& before, const Profile& now) {
  std::string text;
  for (const auto* entry : busiest_first(now)) {
    const auto& [name, kernel] = *entry;
    const auto old = before.find(name);
    const std::string rows = old == before.end() ? "" : changes(old->second, kernel);
    const char* const remark = old == before.end() ? " only in this run" : rows.empty() ? " the same" : "";
    text += fmt::format("\n{}:{}\n{}", short_name(name), remark, rows);
  }
  for (const auto& [name, kernel] : before) {
    if (!now.contains(name)) text += fmt::format("\n{}: only in the earlier run\n", short_name(name));
  }
  return text;
}

}  // namespace softwarp::profile
