#include "lower/nesting_runtime.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "ir/nesting.hpp"

namespace softwarp::lower {
namespace {

using ir::NestingRequest;

constexpr std::string_view kPrefix = "__cudaCDP2";

// Parameter i is loaded into %a(i), and %a0 is returned. `signature` has a letter for the result and one for each
// parameter: w for 32 bits, d for 64, and s for a dim3, which the body loads itself.
std::string function(std::string_view name, std::string_view signature, std::string_view body) {
  const auto bits = [](char letter) { return letter == 'w' ? 32 : 64; };
  std::vector<std::string> parameters;
  std::string loads;
  for (size_t i = 0; i + 1 < signature.size(); ++i) {
    const char letter = signature[i + 1];
    parameters.push_back(letter == 's' ? fmt::format(".param .align 4 .b8 p{}[12]", i)
                                       : fmt::format(".param .b{} p{}", bits(letter), i));
    if (letter != 's') loads += fmt::format("ld.param.u{} %a{}, [p{}];\n", bits(letter), i, i);
  }
  return fmt::format(
      ".weak .func (.param .b{0} result) {1}{2}({3}) {{\n.reg .b64 %a<5>;\n.reg .b32 %w<6>;\n.reg .pred %p;\n"
      "mov.b64 %a0, 0; mov.b64 %a1, 0; mov.b64 %a2, 0; mov.b64 %a3, 0; mov.b64 %a4, 0;\n{4}{5}\nst.param.b{0} "
      "[result], %a0;\nret;\n}}\n",
      bits(signature[0]), kPrefix, name, fmt::join(parameters, ", "), loads, body);
}

std::string ask(NestingRequest request) {
  return fmt::format("mov.b32 %w0, {}; call (%a0), __softwarp_nest, (%w0, %a0, %a1, %a2, %a3, %a4);",
                     uint32_t(request));
}

std::string text_variable(std::string_view name, std::string_view text) {
  return fmt::format(".global .b8 {}[{}] = {{{}}};\n", name, text.size() + 1,
                     fmt::join(std::vector<int>(text.begin(), text.end()), ", "));
}

// Children run one after another, in the order of their launches, so streams and events have nothing to do.
std::string make_runtime() {
  std::string text = R"(.version 7.0
.target sm_70
.address_size 64
.extern .func (.param .b64 answer) __softwarp_nest(.param .b32 request, .param .b64 a0, .param .b64 a1, .param .b64 a2,
                                                   .param .b64 a3, .param .b64 a4);
.extern .func (.param .b64 address) malloc(.param .b64 bytes);
.extern .func free(.param .b64 address);
)";
  constexpr std::string_view kSucceed = "mov.b64 %a0, 0;";
  constexpr std::string_view kCreate = "mov.b64 %a1, 16; st.u64 [%a0], %a1; mov.b64 %a0, 0;";
  text += function("GetParameterBufferV2", "ddssw", R"(mov.b64 %a4, %a3;
ld.param.b32 %w0, [p1]; ld.param.b32 %w1, [p1 + 4]; ld.param.b32 %w2, [p1 + 8];
ld.param.b32 %w3, [p2]; ld.param.b32 %w4, [p2 + 4]; ld.param.b32 %w5, [p2 + 8];
mov.b64 %a1, {%w0, %w1}; mov.b64 %a2, {%w2, %w3}; mov.b64 %a3, {%w4, %w5};
)" + ask(NestingRequest::Prepare));
  for (const std::string suffix : {"", "_ptsz"}) {
    text += function("LaunchDeviceV2" + suffix, "wdd", ask(NestingRequest::Launch));
    text += function("MemcpyAsync" + suffix, "wdddwd", ask(NestingRequest::Copy));
    text += function("MemsetAsync" + suffix, "wdwdd", ask(NestingRequest::Fill));
    text += function("StreamWaitEvent" + suffix, "wddw", kSucceed);
    text += function("EventRecord" + suffix, "wdd", kSucceed);
    text += function("EventRecordWithFlags" + suffix, "wddw", kSucceed);
  }
  text += function("StreamCreateWithFlags", "wdw", kCreate) + function("StreamDestroy", "wd", kSucceed);
  text += function("EventCreateWithFlags", "wdw", kCreate) + function("EventDestroy", "wd", kSucceed);
  text += function("PeekAtLastError", "w", ask(NestingRequest::PeekError));
  text += function("GetLastError", "w", ask(NestingRequest::TakeError));
  text += function("Malloc", "wdd",
                   "call (%a2), malloc, (%a1); st.u64 [%a0], %a2; setp.eq.u64 %p, %a2, 0; selp.b64 %a0, 2, 0, %p;");
  text += function("Free", "wd", "call free, (%a0); mov.b64 %a0, 0;");

  // The errors that these calls can give.
  constexpr std::pair<int, std::string_view> kErrors[] = {{0, "no error"},
                                                          {1, "invalid argument"},
                                                          {2, "out of memory"},
                                                          {9, "invalid configuration argument"},
                                                          {98, "invalid device function"}};
  text += text_variable("__softwarp_unknown_error", "unrecognized error code");
  std::string choice = "cvta.global.u64 %a1, __softwarp_unknown_error;";
  for (const auto& [code, description] : kErrors) {
    text += text_variable(fmt::format("__softwarp_error_{}", code), description);
    choice += fmt::format("setp.eq.u64 %p, %a0, {0}; @%p cvta.global.u64 %a1, __softwarp_error_{0};\n", code);
  }
  return text + function("GetErrorString", "dw", choice + "mov.b64 %a0, %a1;");
}

}  // namespace

bool wants_nesting_runtime(const ptx::Module& module) {
  return std::ranges::any_of(module.functions,
                             [](const ptx::Function& each) { return each.name.starts_with(kPrefix); });
}

std::string_view nesting_runtime() {
  static const std::string text = make_runtime();
  return text;
}

}  // namespace softwarp::lower
