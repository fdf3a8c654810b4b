#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <random>

#include "harness.hpp"
#include "oracle.hpp"

namespace softwarp::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;

// Sets the VF_* variables while it lives.
class Format {
 public:
  explicit Format(Precision format) {
    const int values[] = {format.significand, format.exponent_min, format.exponent_max};
    for (int i = 0; i < 3; ++i) setenv(kVariables[i], std::to_string(values[i]).c_str(), 1);
  }
  ~Format() {
    for (const char* variable : kVariables) unsetenv(variable);
  }

 private:
  static constexpr const char* kVariables[] = {"VF_SIGNIFICAND", "VF_EXPONENT_MIN", "VF_EXPONENT_MAX"};
};

struct Rule {
  std::string ptx;
  std::function<float(Oracle&, const Row&)> expected;
};

#define RULE(ptx, expected)                                                          \
  Rule {                                                                             \
    ptx, [=]([[maybe_unused]] Oracle& o, const Row& r) -> float { return expected; } \
  }

std::vector<Rule> arithmetic(const std::string& suffix, mpfr_rnd_t mode) {
  const std::string type = suffix + ".vf32 %d, ";
  return {RULE("add" + type + "%a, %b", o.apply(mpfr_add, r.a, r.b, mode)),
          RULE("mul" + type + "%a, %b", o.apply(mpfr_mul, r.a, r.b, mode)),
          RULE("div" + type + "%a, %b", o.apply(mpfr_div, r.a, r.b, mode)),
          RULE("fma" + type + "%a, %b, %c", o.apply(mpfr_add, o.apply(mpfr_mul, r.a, r.b, mode), r.c, mode)),
          RULE("sqrt" + type + "%a", o.apply(mpfr_sqrt, r.a, mode)),
          RULE("cvt" + suffix + ".vf32.f32 %d, %a", o.round(r.a, mode))};
}

std::vector<Rule> other_rules() {
  std::vector<Rule> rules = {
      RULE("sub.vf32 %d, %a, %b", o.apply(mpfr_sub, r.a, r.b)),
      RULE("mad.vf32 %d, %a, %b, %c; mad.vf32 %d, %d, 1.0, %a",
           o.apply(mpfr_add, o.apply(mpfr_mul, o.apply(mpfr_add, o.apply(mpfr_mul, r.a, r.b), r.c), 1), r.a)),
      RULE("rcp.approx.vf32 %d, %a",
           o.apply([](mpfr_ptr d, mpfr_srcptr a, mpfr_rnd_t m) { return mpfr_ui_div(d, 1, a, m); }, r.a)),
      RULE("abs.vf32 %d, %a", std::abs(o.cut(r.a))),
      RULE("neg.vf32 %d, %a", -o.cut(r.a)),
      RULE("min.vf32 %d, %a, %b", o.apply(mpfr_min, r.a, r.b)),
      RULE("max.vf32 %d, %a, %b", o.apply(mpfr_max, r.a, r.b)),
      RULE("setp.lt.f32 %p, %c, 0.0; selp.vf32 %d, %a, %b, %p", o.cut(r.c < 0 ? r.a : r.b)),
      RULE("rsqrt.approx.vf32 %d, %a", o.cut(r.a) == 0 ? 1 / o.cut(r.a) : o.apply(mpfr_rec_sqrt, r.a)),
      RULE("sin.approx.vf32 %d, %a", o.apply(mpfr_sin, r.a)),
      RULE("cos.approx.vf32 %d, %a", o.apply(mpfr_cos, r.a)),
      RULE("lg2.approx.vf32 %d, %a", o.apply(mpfr_log2, r.a)),
      RULE("ex2.approx.vf32 %d, %a", o.apply(mpfr_exp2, r.a)),
      RULE("tanh.approx.vf32 %d, %a", o.apply(mpfr_tanh, r.a)),
      RULE("cvt.f32.vf32 %d, %a", o.cut(r.a)),
      RULE("cvt.rmi.vf32.vf32 %d, %a", o.round(std::floor(o.cut(r.a)), MPFR_RNDD)),
      RULE("cvt.rn.vf32.s64 %d, %wide", o.round(int64_t(r.wide), MPFR_RNDN)),
      RULE("cvt.rn.vf32.f64 %d, %wide", o.round(std::bit_cast<double>(r.wide), MPFR_RNDN))};
  for (const auto& [suffix, mode] : {std::pair(".rz", MPFR_RNDZ), {".rm", MPFR_RNDD}, {".rp", MPFR_RNDU}}) {
    for (const Rule& rule : arithmetic(suffix, mode)) rules.push_back(rule);
  }
  return rules;
}

// Operands at and around the format's ends, and pairs whose sums and products land there or on ties.
class Operands {
 public:
  explicit Operands(Precision format) : format_(format), random_(format.significand * 1000 + format.exponent_min) {}

  Row row() {
    const int a = exponent();
    const int landing = exponent();
    const int b = pick({exponent(), a - between(0, format_.significand + 1), landing - a, a - landing});
    const int c = pick({exponent(), a + b + between(-1, 1) * between(0, format_.significand + 1)});
    const uint64_t near_float = std::bit_cast<uint64_t>(double(number(landing))) + between(-1, 1);
    const uint64_t near_tie = (random_() << (63 - format_.significand) >> between(0, 40)) + between(-1, 1);
    return {number(a), number(b), number(c), between(0, 1) ? near_float : near_tie};
  }

 private:
  int between(int low, int high) { return low + int(random_() % (high - low + 1)); }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  int exponent() {
    const int low = format_.exponent_min;
    return pick({between(-3, 3), between(low, format_.exponent_max), between(-149, 128), between(-128, -124),
                 between(low - 3, low + format_.significand + 1), format_.exponent_max + between(-2, 1)});
  }

  float number(int exponent) {
    const float sign = between(0, 1) ? 1 : -1;
    if (between(0, 24) == 0) return sign * pick({0.0F, 1.0F, INFINITY, std::bit_cast<float>(0x7f800001)});
    const int bits = std::min(pick({between(1, 24), format_.significand, format_.significand + 1}), 24);
    const int top = 1 << (bits - 1);
    return sign * std::ldexp(float(top + pick({between(0, top - 1), between(0, top - 1), top - 1})), exponent - bits);
  }

  Precision format_;
  std::mt19937_64 random_;
};

void expect_agreement(const std::vector<Rule>& rules, const std::vector<Precision>& formats, size_t row_count) {
  std::vector<std::string> texts;
  for (const Rule& rule : rules) texts.push_back(rule.ptx);
  const Snippets snippets(texts);
  for (const Precision format : formats) {
    const Format in_force(format);
    Operands operands(format);
    std::vector<Row> rows(row_count);
    for (Row& row : rows) row = operands.row();
    const std::vector<float> results = snippets.run(rows);

    Oracle oracle(format);
    for (size_t i = 0; i < results.size(); ++i) {
      const Row& row = rows[i / rules.size()];
      const Rule& rule = rules[i % rules.size()];
      const float want = rule.expected(oracle, row);
      if (std::bit_cast<uint32_t>(results[i]) == std::bit_cast<uint32_t>(want)) continue;
      ASSERT_TRUE(std::isnan(results[i]) && std::isnan(want)) << fmt::format(
          "{} in ({}, {}, {}) on {:a}, {:a}, {:a}, {:#x} gives {:a}, not {:a}", rule.ptx, format.significand,
          format.exponent_min, format.exponent_max, row.a, row.b, row.c, row.wide, results[i], want);
    }
  }
}

TEST(Vf32, ArithmeticAgreesWithMpfrAtEveryWidth) {
  std::vector<Precision> formats;
  for (int bits = 2; bits <= 24; ++bits) {
    formats.push_back({bits, -148, 128});
    formats.push_back(*parse_precision(fmt::format("e{}m{}", bits % 2 ? 5 : 8, bits - 1)));
  }
  // Either side of where the cheaper sequences stop being exact.
  formats.insert(formats.end(), {{8, -133, 128}, {8, -131, 127}, {11, -126, 128}, {11, -127, 128}, {3, -148, -130}});
  formats.insert(formats.end(), {{11, -118, 128}, {2, -118, 100}, {8, -117, 128}});
  expect_agreement(arithmetic(".rn", MPFR_RNDN), formats, 2048);
}

TEST(Vf32, OtherInstructionsAndRoundingsAgreeWithMpfr) {
  expect_agreement(other_rules(), {{2, -1, 2}, {8, -132, 128}, {8, -148, 128}, {11, -23, 16}, {17, -60, 50}, {}}, 1024);
}

TEST(Vf32, IsBinary32ByDefaultButRoundsFmaTwice) {
  const Snippets snippets({"fma.rn.vf32 %d, %a, %b, %c", "fma.rn.f32 %d, %a, %b, %c"});
  EXPECT_THAT(snippets.run({{1 + 0x1p-23F, 1 - 0x1p-23F, -1}}), ElementsAre(0, -0x1p-46F));
}

TEST(Vf32, RefusesFormatsThatBinary32CannotHold) {
  const Snippets snippets({"add.vf32 %d, %a, %b"});
  for (const auto& [format, variable] : {std::pair(Precision{25, -148, 128}, "VF_SIGNIFICAND"),
                                         {{1, -148, 128}, "VF_SIGNIFICAND"},
                                         {{8, -149, 128}, "VF_EXPONENT_MIN"},
                                         {{8, -148, 129}, "VF_EXPONENT_MAX"},
                                         {{8, 0, 6}, "VF_EXPONENT_MAX"}}) {
    const Format in_force(format);
    ::testing::internal::CaptureStderr();
    EXPECT_THROW(snippets.run({{}}), std::runtime_error);
    EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr(variable));
  }
}

TEST(FormatNames, FollowMpfrsConvention) {
  EXPECT_EQ(parse_precision("bf16"), (Precision{8, -132, 128}));
  EXPECT_EQ(parse_precision("fp16"), (Precision{11, -23, 16}));
  EXPECT_EQ(parse_precision("e8m23"), Precision());
  for (const char* bad : {"", "e9m3", "e1m3", "e5m0", "e5m24", "em", "e5m2x", "half"}) {
    EXPECT_EQ(parse_precision(bad), std::nullopt) << bad;
  }
}

// These run under `softwarp run --precision bf16 --kernel 'net::layer<*>'`.
constexpr const char* kLayer = "_ZN3net5layerIiEEvPfS1_";

TEST(PrecisionOption, ChangesOnlyTheKernelsThatMatch) {
  const std::vector<std::string> sum = {"add.f32 %d, %a, %b"};
  EXPECT_THAT(Snippets(sum, kLayer).run({{1, 0x1.8p-8F}}), ElementsAre(1 + 0x1p-7F));
  EXPECT_THAT(Snippets(sum, "_ZN3net4lossEPfS0_").run({{1, 0x1.8p-8F}}), ElementsAre(1 + 0x1.8p-8F));
}

TEST(PrecisionOption, KeepsTheRoundingConstantsOfMathLibraries) {
  const Snippets exp2({"add.f32 %b, %a, 12583039.0; sub.f32 %c, %b, 12583039.0; sub.f32 %c, %a, %c;"
                       "ex2.approx.f32 %c, %c; mov.b32 %i, %b; shl.b32 %i, %i, 23; mul.f32 %d, %c, %i"},
                      kLayer);
  EXPECT_THAT(exp2.run({{5.25F}}), ElementsAre(FloatNear(std::exp2(5.25F), 0.25F)));
}

}  // namespace
}  // namespace softwarp::testing
