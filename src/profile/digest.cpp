#include "profile/digest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/names.hpp"
#include "support/text_file.hpp"

namespace softwarp::profile {

std::string grouped(uint64_t number) {
  return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::vector<const Profile::value_type*> busiest_first(const Profile& profile) {
  std::multimap<uint64_t, const Profile::value_type*, std::greater<>> ranked;
  for (const auto& entry : profile) ranked.emplace(entry.second.total().instructions(), &entry);
  std::vector<const Profile::value_type*> kernels;
  for (const auto& [instructions, entry] : ranked) kernels.push_back(entry);
  return kernels;
}

std::vector<Figure> figures(const Counts& total) {
  const auto count = [&](Counter counter) { return grouped(total[counter]); };
  std::vector<Figure> all{
      {"warp instructions", grouped(total.instructions())},
      {"active lanes", fmt::format("{:.1f} of 32", total.lanes_per_instruction())},
      {"divergent branches", fmt::format("{} of {}", count(kDivergentBranches), count(kBranches))},
      {"global sectors", fmt::format("{} where {} would do", count(kSectors), count(kNeededSectors))},
      {"bank conflicts", fmt::format("{} in {} requests", count(kBankConflicts), count(kSharedRequests))},
      {"FLOPs", count(kFlops) + (total[kSectors] ? fmt::format(", {:.2f} a byte", total.flops_per_byte()) : "")}};
  if (total[kAsyncOperations])
    all.push_back({"asynchronous work",
                   fmt::format("{} operations write {} bytes", count(kAsyncOperations), count(kAsyncBytes))});
  return all;
}

std::vector<Figure> shapes(const KernelProfile& kernel) {
  constexpr size_t kShown = 3;
  std::multimap<uint64_t, Shape, std::greater<>> ranked;
  for (const auto& [shape, launches] : kernel.shapes) ranked.emplace(launches, shape);
  std::vector<Figure> all;
  for (const auto& [launches, shape] : ranked) {
    if (all.size() == kShown) {
      all.push_back({"other shapes", grouped(ranked.size() - kShown)});
      break;
    }
    std::string text = fmt::format("grid ({}) of blocks ({})", fmt::join(shape.grid, ","), fmt::join(shape.block, ","));
    if (shape.dynamic_shared_bytes)
      text += fmt::format(", {} dynamic shared bytes", grouped(shape.dynamic_shared_bytes));
    all.push_back({ranked.size() == 1 ? "shape" : fmt::format("shape of {}", grouped(launches)), text});
  }
  return all;
}

std::vector<Problem> worst_lines(const KernelProfile& kernel) {
  constexpr size_t kShown = 5;
  std::vector<Problem> problems;
  const auto add = [&](const Line& line, const Counts& counts, const char* remark) {
    const std::vector<Figure> all = figures(counts);
    const std::pair<uint64_t, const Figure&> candidates[] = {
        {counts[kDivergentBranches], all[2]}, {counts.wasted_sectors(), all[3]}, {counts[kBankConflicts], all[4]}};
    for (const auto& [weight, figure] : candidates) {
      if (weight) problems.push_back({&line, figure.name + ": " + figure.value + remark, weight});
    }
  };
  for (const auto& [line, counts] : kernel.lines) add(line, counts, "");
  for (const auto& [line, counts] : kernel.calls) add(line, counts, ", in what it calls");
  std::stable_sort(problems.begin(), problems.end(), [](const auto& a, const auto& b) { return a.weight > b.weight; });
  problems.resize(std::min(problems.size(), kShown));
  return problems;
}

std::string Sources::text(const Line& line) {
  if (!line.instruction.empty()) return line.instruction;
  const auto [entry, is_new] = files_.try_emplace(line.file);
  if (is_new) entry->second = read_source(line.file);
  return line.number - 1 < entry->second.size() ? entry->second[line.number - 1] : "";
}

std::string summary(const Profile& profile) {
  constexpr size_t kShown = 10;
  Sources sources;
  std::string text;
  const auto kernels = busiest_first(profile);
  for (size_t i = 0; i < std::min(kernels.size(), kShown); ++i) {
    const auto& [name, kernel] = *kernels[i];
    text += fmt::format("\n{}: {} launch{}\n", short_name(name), grouped(kernel.launches),
                        kernel.launches == 1 ? "" : "es");
    const Counts total = kernel.total();
    for (const Figure& figure : shapes(kernel)) text += fmt::format("  {:20}{}\n", figure.name, figure.value);
    for (const Figure& figure : figures(total)) text += fmt::format("  {:20}{}\n", figure.name, figure.value);
    text += fmt::format("  {:18}", "by kind");
    for (size_t kind = 0; kind < kKinds; ++kind) {
      const double percent = 100.0 * double(total[kind]) / double(total.instructions());
      if (total[kind]) text += fmt::format("  {} {:.0f}%", kCounterNames[kind], percent);
    }
    text += "\n";
    for (const Problem& problem : worst_lines(kernel)) {
      text += fmt::format("  {}:{}: {}\n", tidy_line(problem.line->file), problem.line->number, problem.text);
      if (const std::string source = tidy_line(sources.text(*problem.line)); !source.empty())
        text += "      " + source + "\n";
    }
  }
  if (kernels.size() > kShown)
    text += fmt::format("\nand {} more; --html and --json have them all\n", kernels.size() - kShown);
  return text;
}

}  // namespace softwarp::profile
