// Tests as text. Each file in cases/ names passes on its first line, and has IR above a marker and what they make of it
// below: IR again, or an error's message. With UPDATE_CASES=1 in the environment, that part is written instead.
#pragma once

#include <glob.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace softwarp::test {

using Passes = std::map<std::string, void (*)(ir::Unit&)>;

template <auto Pass>
void on_kernel(ir::Unit& unit) {
  Pass(unit.functions.at(0));
}

inline std::string outcome(const Passes& passes, const std::string& input) {
  constexpr std::string_view kTitle = "// passes:";
  EXPECT_TRUE(input.starts_with(kTitle));
  std::istringstream names(input.substr(kTitle.size(), input.find('\n') - kTitle.size()));
  try {
    ir::Unit unit = ir::parse(input);
    ir::verify(unit);
    for (std::string name; names >> name;) passes.at(name)(unit);
    ir::verify(unit);
    const std::string text = ir::print(unit);
    EXPECT_EQ(ir::print(ir::parse(text)), text);
    return text;
  } catch (const Error& error) {
    return std::string(error.what()) + "\n";
  }
}

inline void check_cases(const Passes& passes) {
  const std::string marker = "// ---- gives ----\n";
  glob_t found;
  ASSERT_EQ(glob("cases/*.ir", 0, nullptr, &found), 0);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    SCOPED_TRACE(path);
    std::ostringstream contents;
    contents << std::ifstream(path).rdbuf();
    const std::string text = contents.str();
    const std::string input = text.substr(0, text.find(marker));
    const std::string complete = input + marker + outcome(passes, input);
    if (std::getenv("UPDATE_CASES")) {
      std::ofstream(path) << complete;
    } else {
      EXPECT_EQ(complete, text);
    }
  }
  globfree(&found);
}

}  // namespace softwarp::test
