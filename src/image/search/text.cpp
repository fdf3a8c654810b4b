// Every module starts with .version and .target, so what stands between those two shows what became of its line ends.
#include "image/search/text.hpp"

#include <utility>

#include "support/numbers.hpp"

namespace softwarp::image {
namespace {

struct Header {
  size_t at = 0;
  std::string_view gap;  // between the version's number and .target
};

std::optional<Header> next_header(std::string_view text, size_t start) {
  constexpr std::string_view kVersion = ".version";
  constexpr size_t kLongestHeader = 1024;
  constexpr size_t kLongestTarget = 80;
  for (size_t at = text.find(kVersion, start); at != kNowhere; at = text.find(kVersion, at + 1)) {
    std::string_view rest = text.substr(at + kVersion.size(), kLongestHeader);
    rest = from(rest, rest.find_first_not_of(" \t\\t\xC2\xA0"));
    const std::string_view number = leading(rest, [](char c) { return is_digit(c) || c == '.'; });
    const size_t target = rest.find(".target", number.size());
    if (number.size() < 3 || !is_digit(number[0]) || target == kNowhere) continue;
    const std::string_view gap = rest.substr(number.size(), target - number.size());
    const bool has_architecture = rest.substr(target, kLongestTarget).find("sm_") != kNowhere;
    if (has_architecture && gap.find(kVersion) == kNowhere) return Header{at, gap};
  }
  return std::nullopt;
}

bool replace_all(std::string& text, std::string_view old, std::string_view replacement) {
  size_t at = text.find(old);
  if (at == kNowhere) return false;
  std::string result;
  size_t done = 0;
  for (; at != kNowhere; done = at + old.size(), at = text.find(old, done)) {
    result.append(text, done, at - done).append(replacement);
  }
  text = std::move(result.append(text, done));
  return true;
}

// One level of a string literal of C, Python or JSON.
std::string unescape(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if ((c == '"' || c == '\'') && after_space(text).starts_with(c)) {  // adjacent literals are one string
      text = after_space(text).substr(1);
    } else if (c != '\\' || text.empty()) {
      result += c;
    } else if (const size_t simple = std::string_view("nrt0\\\"'/").find(text[0]); simple != kNowhere) {
      result += "\n\r\t\0\\\"'/"[simple];
      text.remove_prefix(1);
    } else if (text[0] == '\n' || text.starts_with("\r\n")) {
      text.remove_prefix(text.find('\n') + 1);
    } else {
      const size_t digits = text[0] == 'x' ? 2 : text[0] == 'u' ? 4 : 0;
      const std::optional<unsigned> code = parse_number<unsigned>(text.substr(1, digits), 16);
      const bool is_byte = code && *code < (digits == 2 ? 0x100 : 0x80);
      result += is_byte ? static_cast<char>(*code) : c;
      if (is_byte) text = from(text, 1 + digits);
    }
  }
  return result;
}

// The line without a margin like `model`, in which numbers and the width of spaces may vary.
std::optional<std::string_view> after_margin(std::string_view line, std::string_view model) {
  for (model = after_space(model); !model.empty(); model = after_space(model)) {
    line = after_space(line);
    const size_t digits = leading(model, is_digit).size();
    const size_t matched = digits != 0 ? leading(line, is_digit).size() : line.starts_with(model[0]);
    if (matched == 0) return std::nullopt;
    line.remove_prefix(matched);
    model.remove_prefix(std::max<size_t>(digits, 1));
  }
  return line;
}

// Line numbers, a log's time stamps, the marks of a quotation or a diff. The first line has lost its margin already.
std::string remove_margin(std::string_view text, std::string_view model) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    result.append(result.empty() ? line : after_margin(line, model).value_or(line)) += '\n';
    text = from(text, line.size() + 1);
  }
  return result;
}

std::string_view gap_of(std::string_view text) {
  const std::optional<Header> header = next_header(text, 0);
  return header ? header->gap : "";
}

void repair_characters(std::string& text, Repairs& repairs) {
  if (text.find('\r') != kNowhere) {
    replace_all(text, "\r\n", "\n");
    replace_all(text, "\r", "\n");
    repairs.push_back("made every line end a line feed");
  }
  if (replace_all(text, "\xC2\xA0", " ")) repairs.push_back("replaced no-break spaces");
  if (text.find("&lt;") != kNowhere && text.find('<') > text.find("&lt;")) {
    constexpr std::pair<const char*, const char*> kEntities[] = {
        {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&nbsp;", " "}, {"&amp;", "&"}};
    for (const auto& [entity, character] : kEntities) replace_all(text, entity, character);
    repairs.push_back("decoded HTML entities");
  }
}

// Returns whether the lines are still those of the file.
bool repair(std::string& text, Repairs& repairs) {
  constexpr int kDeepestEscape = 4;
  const auto gap_has = [&](std::string_view part) { return gap_of(text).find(part) != kNowhere; };
  bool same_lines = true;
  for (int depth = 0; depth < kDeepestEscape && gap_has("\\n"); ++depth) {
    text = unescape(text);
    repairs.push_back("decoded the escapes of a string literal");
    same_lines = false;
  }
  if (gap_has({"\0", 1})) {
    std::replace(text.begin(), text.end(), '\0', '\n');
    repairs.push_back("turned NULs into line ends");
    same_lines = false;
  }
  repair_characters(text, repairs);

  const std::string_view gap = gap_of(text);
  if (const size_t line_end = gap.rfind('\n'); line_end != kNowhere) {
    const std::string margin(after_space(gap.substr(line_end)));
    if (!margin.empty()) {
      text = remove_margin(text, margin);
      repairs.push_back("removed a margin, such as a line number or a log's prefix, from each line");
    }
  } else if (const auto line = std::string_view(text).substr(0, text.find('\n'));
             line.find(".entry") != kNowhere || line.find(".func") != kNowhere) {
    text = restore_line_ends(text, repairs);
    same_lines = false;
  }
  trim_to_module(text, repairs);
  return same_lines;
}

// Where the comments start that stand, on lines of their own, directly above a module.
size_t start_of_comments(std::string_view text, size_t header, size_t floor) {
  const auto line_start = [&](size_t at) { return floor + (text.substr(floor, at - floor).rfind('\n') + 1); };
  size_t start = line_start(header);
  if (!after_space(text.substr(start, header - start)).empty()) return header;
  while (start > floor) {
    const size_t above = line_start(start - 1);
    const std::string_view line = after_space(text.substr(above, start - above));
    if (!line.empty() && !line.starts_with("//")) break;
    start = above;
  }
  return start;
}

}  // namespace

std::vector<FoundModule> modules_in_text(std::string_view text, size_t offset) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::vector<FoundModule> modules;
  std::optional<Header> header = next_header(text, 0);
  if (!header) return modules;
  const size_t origin = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  // A file that starts as PTX keeps its licence and whatever else its first comments say.
  size_t start = after_comments(text.substr(origin)).size() == text.size() - header->at
                     ? origin
                     : start_of_comments(text, header->at, origin);
  size_t line = 1 + std::count(text.begin(), text.begin() + start, '\n');
  while (header) {
    const std::optional<Header> next = next_header(text, header->at + 1);
    const size_t end = next ? start_of_comments(text, next->at, header->at + 1) : text.size();
    FoundModule& module = modules.emplace_back();
    if (modules.size() == 1 && start > origin) {
      module.repairs.push_back(fmt::format("dropped {} bytes before the module", start - origin));
    }
    std::string comments(text.substr(start, header->at - start));
    replace_all(comments, "\r\n", "\n");
    module.text = text.substr(header->at, end - header->at);
    // Lines are counted from the start of the file only if no image comes before the text.
    module.line = repair(module.text, module.repairs) && offset == 0 ? line : 0;
    module.text.insert(0, comments);
    module.place = module.line != 0 ? fmt::format("line {}", line) : fmt::format("text at byte {}", offset + start);
    line += std::count(text.begin() + start, text.begin() + end, '\n');
    start = end;
    header = next;
  }
  return modules;
}

}  // namespace softwarp::image
