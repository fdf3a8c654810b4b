#include <gmock/gmock.h>

#include <random>

#include "image/bytes.hpp"
#include "image/image.hpp"
#include "samples.hpp"

namespace softwarp::image {
namespace {

using testing::HasSubstr;

Choice choose(const std::string& image, unsigned arch = 80) {
  const Bytes images[] = {as_bytes(image)};
  return choose_ptx(images, arch);
}

std::string chosen(const std::string& image, unsigned arch = 80) {
  const Choice choice = choose(image, arch);
  return choice.modules.size() == 1 ? choice.modules[0].text : choice.remedy;
}

std::optional<Failure> failure_of(const std::string& image) {
  try {
    choose(image);
  } catch (const Error& error) {
    return error.failure();
  }
  return std::nullopt;
}

TEST(Delimit, FindsTheEndOfEachKindOfImage) {
  for (const std::string& image : {ptx_for("sm_80"), fatbin(entry(kPtx, 80, "x")), cubin({"x"}), std::string("a")}) {
    const std::string padded = image + std::string("\0more", 5);
    const auto images = delimit(padded.data());
    ASSERT_EQ(images.size(), 1U);
    EXPECT_EQ(as_text(images[0]), image);
  }
}

TEST(Delimit, OpensWrappers) {
  const std::string linked = fatbin(entry(kCubin, 80, cubin({})));
  const std::string first = fatbin(entry(kPtx, 80, ptx_for("sm_80", "a")));
  const std::string second = fatbin(entry(kPtx, 80, ptx_for("sm_80", "b")));
  const void* const inputs[] = {first.data(), second.data(), nullptr};
  struct {
    uint32_t magic, version;
    const void *fatbin, *inputs;
  } wrapper = {0x466243B1, 1, linked.data(), inputs};
  EXPECT_EQ(as_text(delimit(&wrapper).at(0)), linked);
  wrapper.version = 2;
  const Choice choice = choose_ptx(delimit(&wrapper), 80);
  ASSERT_EQ(choice.modules.size(), 2U);
  EXPECT_EQ(choice.modules[1].text, ptx_for("sm_80", "b"));
}

TEST(Choice, UnpacksEachPacking) {
  for (const uint64_t packing : {uint64_t{0}, kLz4, kZstd}) {
    EXPECT_EQ(chosen(fatbin(entry(kPtx, 75, ptx_for("sm_75"), packing))), ptx_for("sm_75"));
    EXPECT_EQ(chosen(fatbin(entry(kCubin, 75, cubin({ptx_for("sm_75")}), packing))), ptx_for("sm_75"));
  }
}

TEST(Choice, TakesTheNewestThatRuns) {
  const std::string image =
      fatbin(entry(kPtx, 90, ptx_for("sm_90a"), kArchSpecific) + entry(kPtx, 52, ptx_for("sm_52")) +
             entry(kPtx, 86, ptx_for("sm_86")) + entry(kPtx, 75, ptx_for("sm_75")));
  EXPECT_EQ(chosen(image, 80), ptx_for("sm_75"));
  EXPECT_EQ(chosen(image, 86), ptx_for("sm_86"));
  EXPECT_EQ(chosen(image, 90), ptx_for("sm_90a"));
  EXPECT_EQ(chosen(image, 120), ptx_for("sm_86"));
}

TEST(Choice, GoesByTheTargetOfACubinsPtx) {
  EXPECT_EQ(chosen(fatbin(entry(kCubin, 90, cubin({ptx_for("sm_75")})))), ptx_for("sm_75"));
  EXPECT_EQ(choose(cubin({ptx_for("sm_80", "a"), ptx_for("sm_80", "b")})).modules.size(), 2U);
}

TEST(Choice, PartsModulesThatShareASection) {
  const Choice choice = choose(cubin({ptx_for("sm_80", "a") + "\n" + ptx_for("sm_80", "b")}));
  ASSERT_EQ(choice.modules.size(), 2U);
  EXPECT_EQ(choice.modules[1].text, ptx_for("sm_80", "b"));
}

TEST(Choice, GivesARemedyForEachDeadEnd) {
  for (const std::string& image :
       {"/* a */ // b\n" + ptx_for("texmode_independent, sm_120"), cubin({ptx_for("sm_120")}),
        fatbin(entry(kPtx, 120, ptx_for("sm_120")) + entry(kCubin, 80, cubin({})))}) {
    EXPECT_EQ(choose(image).outcome, Choice::Outcome::OnlyNewerPtx);
    EXPECT_THAT(chosen(image), HasSubstr("--arch sm_120"));
  }
  EXPECT_EQ(choose(cubin({})).outcome, Choice::Outcome::NoPtx);
  EXPECT_THAT(chosen(fatbin(entry(kCubin, 86, cubin({})))), HasSubstr("machine code for sm_86"));
}

TEST(Choice, RefusesAModulePastTheLimit) {
  std::string image = fatbin(entry(kPtx, 80, ptx_for("sm_80"), kZstd));
  put(image, 16 + 56, kMaxModuleBytes + 1);
  EXPECT_EQ(failure_of(image), Failure::Limit);
}

TEST(Choice, DamageGivesAnErrorAndNothingWorse) {
  std::mt19937 random(1);
  const std::string ptx = ptx_for("sm_80");
  for (const std::string& whole :
       {cubin({ptx}), fatbin(entry(kPtx, 80, ptx, kLz4)), fatbin(entry(kCubin, 80, cubin({ptx}), kZstd))}) {
    for (size_t size = 4; size < whole.size(); ++size)
      EXPECT_EQ(failure_of(whole.substr(0, size)), Failure::InvalidInput);
    for (int i = 0; i < 2000; ++i) {
      std::string image = whole;
      image[random() % image.size()] = static_cast<char>(random());
      EXPECT_NE(failure_of(image), Failure::Internal);
    }
  }
}

}  // namespace
}  // namespace softwarp::image
