#include <fmt/core.h>

#include <algorithm>

#include "profile/digest.hpp"

namespace softwarp::profile {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Softwarp profile</title>
<style>
:root { color-scheme: light dark; --faint: #8882; --work: #3b82f655; --waste: #ef444466 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 82rem; margin: 2rem auto; padding: 0 1rem }
h2 { font: 600 1.1rem ui-monospace, monospace; margin-top: 3rem; overflow-wrap: anywhere }
dl { display: flex; flex-wrap: wrap; gap: .5rem }
dl div { background: var(--faint); border-radius: 6px; padding: .5rem .8rem }
dt, .number { opacity: .7 }
dd { margin: 0; font-weight: 600 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 1px .6rem; text-align: right; white-space: nowrap }
th { border-bottom: 1px solid #888; vertical-align: bottom; white-space: normal }
tr:hover { background: var(--faint) }
.text { text-align: left; font-family: ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere;
        width: 55%; min-width: 20rem; tab-size: 4 }
.file td { font-weight: 600; padding-top: .8rem }
.work, .waste { background: linear-gradient(to left, var(--bar) var(--share), transparent 0) }
.work { --bar: var(--work) }
.waste { --bar: var(--waste) }
.mix { display: flex; height: 1.2rem; gap: 1px; border-radius: 4px; overflow: hidden }
.key { display: inline-block; width: .7rem; height: .7rem; margin-right: .3rem }
.legend span { margin-right: 1rem; white-space: nowrap }
</style>
<h1>Softwarp profile</h1>
<p>Exact counts of what each kernel's PTX did. They say nothing about time on a GPU.</p>
)";

constexpr std::string_view kColumns =
    "<th>Warp instructions<th>Active lanes<th>Divergent branches<th>Global sectors<th>Wasted sectors<th>Bank conflicts"
    "<th>FLOPs\n";

constexpr const char* kKindColours[kKinds] = {"#4e79a7", "#59a14f", "#b07aa1", "#76b7b2",
                                              "#bab0ac", "#f28e2b", "#edc948", "#e15759"};

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text) html += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  return html;
}

// A row's numbers, each with a bar for its share of the whole.
std::string cells(const Counts& part, const Counts& whole) {
  const auto bar = [](const char* style, uint64_t value, uint64_t most) {
    if (!value) return std::string("<td>");
    return fmt::format(R"(<td class="{}" style="--share:{:.0f}%">{})", style, 100.0 * double(value) / double(most),
                       grouped(value));
  };
  return bar("work", part.instructions(), whole.instructions()) +
         (part.instructions() ? fmt::format("<td>{:.1f}", part.lanes_per_instruction()) : "<td>") +
         bar("waste", part[kDivergentBranches], whole[kBranches]) + bar("work", part[kSectors], whole[kSectors]) +
         bar("waste", part.wasted_sectors(), whole[kSectors]) +
         bar("waste", part[kBankConflicts], whole[kBankConflicts] + whole[kSharedRequests]) +
         bar("work", part[kFlops], whole[kFlops]) + "\n";
}

std::string instruction_mix(const Counts& total) {
  std::string bars;
  std::string legend;
  for (size_t kind = 0; kind < kKinds; ++kind) {
    if (!total[kind]) continue;
    bars += fmt::format(R"(<div style="flex:{};background:{}"></div>)", total[kind], kKindColours[kind]);
    legend += fmt::format(R"(<span><i class="key" style="background:{}"></i>{} {}</span> )", kKindColours[kind],
                          kCounterNames[kind], grouped(total[kind]));
  }
  return fmt::format("<div class=\"mix\">{}</div><p class=\"legend\">{}</p>\n", bars, legend);
}

std::string annotated_source(const KernelProfile& kernel, Sources& sources) {
  constexpr uint32_t kLongestGap = 8;  // lines that ran no instruction are shown between those that did
  const Counts total = kernel.total();
  std::string html = fmt::format(R"(<div class="scroll"><table><tr><th>Line<th class="text">Source{})", kColumns);
  const auto row = [&](const Line& line, const Counts& counts) {
    html += fmt::format(R"(<tr><td class="number">{}<td class="text">{}</td>{})", line.number,
                        escaped(sources.text(line)), cells(counts, total));
  };
  const Line* previous = nullptr;
  for (const auto& [line, counts] : kernel.lines) {
    if (!previous || previous->file != line.file) {
      html += fmt::format(R"(<tr class="file"><td><td class="text" colspan="8">{}</td>)", escaped(line.file));
    } else if (line.instruction.empty() && line.number - previous->number > kLongestGap) {
      html += "<tr><td class=\"number\">&vellip;\n";
    } else if (line.instruction.empty()) {
      for (uint32_t number = previous->number + 1; number < line.number; ++number) row({line.file, number}, {});
    }
    row(line, counts);
    previous = &line;
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string html(const Profile& profile) {
  const auto kernels = busiest_first(profile);
  Counts all;
  for (const auto* entry : kernels) all += entry->second.total();
  std::string overview;
  std::string sections;
  Sources sources;
  for (size_t id = 0; id < kernels.size(); ++id) {
    const auto& [name, kernel] = *kernels[id];
    const Counts total = kernel.total();
    overview += fmt::format(R"(<tr><td class="text"><a href="#k{}">{}</a><td>{}{})", id, escaped(name),
                            grouped(kernel.launches), cells(total, all));
    sections += fmt::format("<h2 id=\"k{}\">{}</h2>\n<dl>", id, escaped(name));
    for (const std::vector<Figure>& group : {shapes(kernel), figures(total)}) {
      for (const Figure& figure : group) sections += fmt::format("<div><dt>{}<dd>{}</div>", figure.name, figure.value);
    }
    sections += "</dl>\n" + instruction_mix(total) + "<ul>";
    for (const Problem& problem : worst_lines(kernel)) {
      const Line& line = *problem.line;
      sections += fmt::format("<li>{}:{}: {}\n", escaped(line.file.substr(line.file.rfind('/') + 1)), line.number,
                              problem.text);
    }
    sections += "</ul>\n" + annotated_source(kernel, sources);
  }
  if (kernels.empty()) return fmt::format("{}<p>No kernel ran.</p>\n</html>\n", kHead);
  return fmt::format(
      R"({}<div class="scroll"><table><tr><th class="text">Kernel<th>Launches{}{}</table></div>{}</html>)", kHead,
      kColumns, overview, sections);
}

}  // namespace softwarp::profile
