// Keeps the list of forms in docs/instructions.md current. With SOFTWARP_UPDATE_DOCS set, it rewrites the list.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "ptx/forms.hpp"

namespace softwarp::ptx {
namespace {

std::string pattern(const Form& form) {
  std::string text(form.opcode);
  for (const SuffixGroup& group : form.groups) {
    std::string choices;
    for (const auto& [word, target] : group.choices) {
      choices += fmt::format("{}.{}{}", choices.empty() ? "" : "|", word, target ? fmt::format("@{}", target) : "");
    }
    text += group.is_optional ? "{" + choices + "}" : group.choices.size() > 1 ? "(" + choices + ")" : choices;
  }
  return form.needs.empty() ? text : fmt::format("{}  // {}", text, form.needs);
}

std::string listing(bool supported) {
  std::set<std::string> lines;
  for (const Form& form : forms()) {
    if (form.is_supported == supported) lines.insert(pattern(form));
  }
  std::string text = "```\n";
  for (const std::string& line : lines) text += line + "\n";
  return text + "```\n";
}

TEST(Manual, ListsTheTableOfForms) {
  constexpr const char* kPath = "../../docs/instructions.md";
  std::stringstream page;
  page << std::ifstream(kPath).rdbuf();
  const std::string text = page.str();
  const size_t start = text.find("## Refused\n");
  ASSERT_NE(start, std::string::npos);
  const std::string lists = "## Refused\n\n" + listing(false) + "\n## Supported\n\n" + listing(true);
  if (std::getenv("SOFTWARP_UPDATE_DOCS")) {
    std::ofstream(kPath) << text.substr(0, start) << lists;
  } else {
    EXPECT_TRUE(text.substr(start) == lists)
        << "update docs/instructions.md: SOFTWARP_UPDATE_DOCS=1 ctest --test-dir build -R ptx";
  }
}

}  // namespace
}  // namespace softwarp::ptx
