#include "ptx/expression.hpp"

#include <gtest/gtest.h>

namespace softwarp::ptx {
namespace {

uint64_t evaluate(std::string_view expression, Type type = Type::B64) {
  const Text text{"test", expression};
  Lexer lexer(text, expression, 1);
  const Constant value = parse_expression(lexer);
  lexer.expect(Token::Kind::End, "the end");
  return value.as(type);
}

TEST(Expression, FollowsSignedness) {
  EXPECT_EQ(evaluate("-8 >> 1"), uint64_t(-4));
  EXPECT_EQ(evaluate("-8U >> 60"), 15);
  EXPECT_EQ(evaluate("-1 < 1U"), 0);
  EXPECT_EQ(evaluate("(1 << 63) / -1"), uint64_t{1} << 63);
}

TEST(Expression, ConvertsFloatsToTheirUse) {
  EXPECT_EQ(evaluate(".5", Type::F32), 0x3f000000);
  EXPECT_EQ(evaluate("0f3F800000", Type::F64), 0x3f800000);  // as ptxas assembles it
  EXPECT_EQ(evaluate("0f7F800001", Type::F32), 0x7f800001);
}

TEST(Expression, RefusesWhatHasNoValue) {
  for (const char* bad : {"1 / 0", "1 % 0", "08", "0x", "0f12", "1.5 << 1", "~1.0", "(1", "1 ? 2", "1e"}) {
    EXPECT_THROW(evaluate(bad), Error) << bad;
  }
}

}  // namespace
}  // namespace softwarp::ptx
