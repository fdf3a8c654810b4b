// Two DWARF tables give the PTX line and the source line of each address, so addresses join them. No code is read.
#include "image/source_lines.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "image/line_table.hpp"

namespace softwarp::image {
namespace {

using Row = LineTable::Row;
using Rows = std::vector<Row>;

constexpr unsigned kMaxDepth = 32;

// A row of the source's table, with the others of its function.
struct Place {
  const Rows* rows = nullptr;
  const Row* row = nullptr;
};

// By the function that each describes.
std::unordered_map<std::string_view, const Rows*> sequences_of(const Elf& cubin, const LineTable& table,
                                                               std::string_view section) {
  const std::map<uint64_t, std::string_view> symbols = cubin.relocations(section);
  std::unordered_map<std::string_view, const Rows*> found;
  for (const LineTable::Sequence& sequence : table.sequences) {
    if (const auto symbol = symbols.find(sequence.position); symbol != symbols.end())
      found.try_emplace(symbol->second, &sequence.rows);
  }
  return found;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

// The function that a line declares, if any.
std::string_view function_named_in(std::string_view line) {
  if (!line.starts_with('.') || (line.find(".entry") == line.npos && line.find(".func") == line.npos)) return {};
  line = line.substr(0, line.find_last_not_of("( \t\r") + 1);
  if (line.ends_with(')')) line = line.substr(0, line.rfind('('));
  return line.substr(line.find_last_of(" \t)") + 1);
}

class Restorer {
 public:
  Restorer(const LineTable& sources, std::string_view strings, std::string_view module)
      : sources_(sources), strings_(strings), lines_(split_lines(module)), places_(lines_.size()) {}

  const std::vector<std::string_view>& lines() const { return lines_; }

  void join(const Rows& ptx, const Rows& source) {
    for (const Row& instruction : ptx) {
      const auto after = std::ranges::upper_bound(source, instruction.address, {}, &Row::address);
      if (after == source.begin() || instruction.line - 1 >= places_.size() || places_[instruction.line - 1].row)
        continue;
      places_[instruction.line - 1] = {&source, &*std::prev(after)};
    }
  }

  std::string text() {
    std::string text;
    Place current;
    unsigned depth = 0;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const std::string_view line = lines_[i];
      if (line == "{") ++depth;
      if (line == "}" && depth) --depth;
      if (!depth) current = {};
      // The instructions between two empty lines had one .loc, which those that ptxas dropped get from the others.
      const bool starts_run = depth && i && lines_[i - 1].empty() && starts_statement(i);
      const Place place = starts_run ? place_of_run(i) : Place();
      if (place.row && place.row != current.row) {
        text += locations(place, *place.row, 0);
        current = place;
      }
      text.append(line) += '\n';
    }
    return text + declarations();
  }

 private:
  // A call spans several lines.
  bool starts_statement(size_t index) const {
    if (lines_[index].empty()) return false;
    while (index && lines_[index - 1].empty()) --index;
    const std::string_view before = index ? lines_[index - 1] : "";
    const size_t last = before.find_last_not_of(" \t\r");
    return last != before.npos && std::string_view(";:{}").find(before[last]) != before.npos;
  }

  // ptxas moves and merges arithmetic freely, and accesses least.
  Place place_of_run(size_t first) const {
    Place found;
    for (size_t i = first; i < lines_.size() && !lines_[i].empty(); ++i) {
      if (!places_[i].row || !places_[i].row->file) continue;
      if (lines_[i].find('[') != std::string_view::npos && lines_[i].find(".param") == std::string_view::npos)
        return places_[i];
      if (!found.row) found = places_[i];
    }
    return found;
  }

  std::string locations(const Place& place, const Row& row, unsigned depth) {
    files_.insert(row.file);
    const std::string own = fmt::format(".loc {} {} {}", row.file, row.line, depth);
    if (!row.caller || depth == kMaxDepth) return own + " ";
    const Row& caller = (*place.rows)[row.caller - 1];
    names_.insert(row.function);
    return locations(place, caller, depth + 1) + fmt::format("{}, function_name $L__name{}, inlined_at {} {} {} ", own,
                                                             row.function, caller.file, caller.line, depth + 1);
  }

  std::string declarations() const {
    constexpr size_t kLongestName = 4096;
    std::string text;
    for (const uint32_t file : files_) {
      text += fmt::format(".file {} \"", file);
      const std::string& path = sources_.files[file];
      for (size_t i = 0; i < path.size(); ++i) {
        const auto c = static_cast<unsigned char>(path[i]);
        const bool is_plain = c == '\\' ? path[i + 1] >= '0' && path[i + 1] <= '3' : c >= ' ' && c <= '~' && c != '"';
        text += is_plain ? std::string(1, path[i]) : fmt::format("\\{:03o}", c);
      }
      text += "\"\n";
    }
    if (names_.empty()) return text;
    text += ".section .debug_str {\n";
    for (const uint32_t offset : names_) {
      text += fmt::format("$L__name{}:\n.b8 ", offset);
      for (const unsigned char c :
           until_nul(strings_.substr(std::min<size_t>(offset, strings_.size()), kLongestName))) {
        text += fmt::format("{},", c);
      }
      text += "0\n";
    }
    return text + "}\n";
  }

  const LineTable& sources_;
  std::string_view strings_;
  std::vector<std::string_view> lines_;
  std::vector<Place> places_;  // for each line
  std::set<uint32_t> files_;
  std::set<uint32_t> names_;
};

}  // namespace

void restore_source_lines(const Elf& cubin, std::vector<std::string>& modules) try {
  constexpr std::string_view kSources = ".debug_line";
  constexpr std::string_view kPtx = ".nv_debug_line_sass";
  if (modules.empty()) return;
  const LineTable source_table(cubin.section(kSources));
  const LineTable ptx_table(cubin.section(kPtx));
  const auto sources = sequences_of(cubin, source_table, kSources);
  auto ptx = sequences_of(cubin, ptx_table, kPtx);
  if (sources.empty()) return;
  for (std::string& module : modules) {
    Restorer restorer(source_table, as_text(cubin.section(".debug_str")), module);
    std::string_view declared;
    for (const std::string_view line : restorer.lines()) {
      if (const std::string_view name = function_named_in(line); !name.empty()) declared = name;
      if (line.ends_with(';')) declared = {};
      if (line != "{" || !sources.contains(declared)) continue;
      if (const auto own = ptx.extract(declared)) restorer.join(*own.mapped(), *sources.at(declared));
    }
    module = restorer.text();
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace softwarp::image
