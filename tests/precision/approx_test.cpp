// The .approx functions against the true values. A GPU's results only bound them to twice the documented error.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "harness.hpp"

namespace softwarp::testing {
namespace {

struct Bound {
  const char* instruction;
  double (*function)(double);
  float reach;
  double relative;
  double absolute;
};

TEST(Approx, KeepsWithinTheDocumentedErrors) {
  constexpr float kFar = 100 * std::numbers::pi;
  const Bound bounds[] = {{"ex2.approx", std::exp2, 155, 0x1p-23, 0x1p-149},
                          {"ex2.approx.ftz", std::exp2, 125, 0x1p-23, 0},
                          {"lg2.approx", std::log2, 3e38F, 0x1p-22, 0},
                          {"sin.approx", std::sin, kFar, 0, 0x1p-21},
                          {"cos.approx", std::cos, kFar, 0, 0x1p-21},
                          {"tanh.approx", std::tanh, 20, 0x1p-18, 0},
                          {"rsqrt.approx", [](double x) { return 1 / std::sqrt(x); }, 3e38F, 0x1p-23, 0}};
  std::mt19937 random(1);
  for (const Bound& bound : bounds) {
    std::vector<Row> rows(1 << 16);
    for (size_t i = 0; i < rows.size(); ++i) {
      const float any_size = std::bit_cast<float>(uint32_t(random() % std::bit_cast<uint32_t>(bound.reach)));
      rows[i].a = i % 2 ? any_size : std::uniform_real_distribution<float>(-1, 1)(random) * std::min(bound.reach, kFar);
    }
    const std::vector<float> results = Snippets({std::string(bound.instruction) + ".f32 %d, %a"}).run(rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      const double want = bound.function(rows[i].a);
      if (results[i] == float(want) || (std::isnan(want) && std::isnan(results[i]))) continue;
      ASSERT_NEAR(results[i], want, std::max(bound.relative * std::abs(want), bound.absolute))
          << bound.instruction << " of " << rows[i].a;
    }
  }
}

TEST(Approx, IsExactAtPowersOfTwoAndAtZero) {
  std::vector<Row> rows;
  std::vector<float> expected;
  for (int power = -149; power <= 127; ++power) {
    rows.push_back({float(power), std::ldexp(1.0F, power), 0});
    expected.insert(expected.end(), {rows.back().b, rows.back().a, 0, 1});
  }
  const Snippets snippets(
      {"ex2.approx.f32 %d, %a", "lg2.approx.f32 %d, %b", "sin.approx.f32 %d, %c", "cos.approx.f32 %d, %c"});
  EXPECT_EQ(snippets.run(rows), expected);
}

}  // namespace
}  // namespace softwarp::testing
