#include "cli/inspect/graph.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/text.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

// A string of Graphviz's, with its lines set flush left.
std::string dot_label(std::string_view text) {
  std::string label = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') label += '\\';
    label += c == '\n' ? std::string_view("\\l") : std::string_view(&c, 1);
  }
  return label + '"';
}

}  // namespace

std::string graph_of(const ir::Unit& unit) {
  const ir::Function& function = unit.functions[0];
  std::string text = fmt::format("digraph {} {{\n  node [shape=box, fontname=monospace];\n", dot_label(function.name));
  for (size_t id = 0; id < function.blocks.size(); ++id) {
    const ir::Block& block = function.blocks[id];
    std::vector<uint32_t> lines;
    for (const ir::Inst& inst : block.insts) {
      if (inst.site != 0) lines.push_back(unit.sites[inst.site].ptx_line);
    }
    std::string label = fmt::format("b{}: {}\n", id, count_of(block.insts.size(), "operation"));
    if (const auto [first, last] = std::minmax_element(lines.begin(), lines.end()); !lines.empty()) {
      label +=
          *first == *last ? fmt::format("PTX line {}\n", *first) : fmt::format("PTX lines {} to {}\n", *first, *last);
    }
    label += fmt::format("{}\n", ir::info(block.insts.back().op).text);
    text += fmt::format("  b{} [label={}];\n", id, dot_label(label));
    for (const ir::Edge& edge : block.edges) {
      const char* style = block.edges.size() == 2 && &edge != block.edges.data() ? " [style=dashed]" : "";
      text += fmt::format("  b{} -> b{}{};\n", id, static_cast<uint32_t>(edge.to), style);
    }
  }
  return text + "}\n";
}

}  // namespace softwarp::cli
