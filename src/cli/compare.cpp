#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>

#include "cli/child.hpp"
#include "cli/command.hpp"
#include "cli/launch/job.hpp"
#include "cli/setting_options.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/plural.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {
namespace {

// How one of the two launches departs from the command line.
struct Side {
  std::string label = "default";
  DeviceKind device = DeviceKind::Softwarp;
  std::string file;
  std::vector<std::pair<std::string, std::string>> variables;
};

struct CompareRequest {
  JobRequest job;
  std::optional<Side> left;
  std::optional<Side> right;
  uint64_t ulps = 0;
};

void add_choice(Side& side, const std::string& key, const std::string& value) {
  for (const Setting& setting : setting_table()) {
    if (setting.flag != "--" + key || value.empty()) continue;
    Settings checked;
    setting.apply(value, key, checked);
    side.variables.emplace_back(setting.variable, value);
    return;
  }
  if (key == "file" && !value.empty()) {
    side.file = value;
  } else if (!value.empty() && std::isupper(static_cast<unsigned char>(key[0]))) {
    side.variables.emplace_back(key, value);
  } else {
    fail(Failure::InvalidInput, "'{}' is not jit, interp, gpu, file=FILE, SETTING=VALUE or VARIABLE=VALUE", key);
  }
}

Side parse_side(const std::string& text) {
  Side side = {text};
  for (const std::string_view word : split(text, ',')) {
    const size_t equals = std::min(word.find('='), word.size());
    if (word == "gpu") {
      side.device = DeviceKind::Gpu;
    } else if (word == "jit" || word == "interp") {
      add_choice(side, "engine", std::string(word));
    } else {
      add_choice(side, std::string(word.substr(0, equals)),
                 std::string(word.substr(std::min(equals + 1, word.size()))));
    }
  }
  return side;
}

// All the buffers after the launch, end to end.
std::string run_side(const Side& side, const Job& job) {
  return in_child_process(side.label, [&] {
    for (const auto& [name, value] : side.variables) setenv(name.c_str(), value.c_str(), 1);
    return join(run_job(Driver(side.device), job, 0).buffers, "");
  });
}

std::string distance_text(const Element& element, uint64_t distance) {
  if (!element.is_float()) return std::to_string(distance);
  return distance == Element::kFarApart ? "a NaN" : count_of(distance, "ulp");
}

// Prints how a buffer's two versions differ, and returns whether that is within the tolerance.
bool compare_buffer(const Buffer& buffer, std::string_view left, std::string_view right, uint64_t ulps) {
  constexpr size_t kShown = 5;
  const Element& element = *buffer.array.element;
  const auto distance = [&](size_t i) { return element.distance(element.load(left, i), element.load(right, i)); };
  const uint64_t tolerance = element.is_float() ? ulps : 0;
  std::vector<size_t> shown;
  size_t different = 0;
  size_t beyond = 0;
  size_t worst = 0;
  for (size_t i = 0; i < buffer.array.count(); ++i) {
    const uint64_t apart = distance(i);
    if (apart == 0) continue;
    ++different;
    if (apart > distance(worst)) worst = i;
    if (apart > tolerance && ++beyond <= kShown) shown.push_back(i);
  }

  fmt::print("{}: {}: ", buffer.name, buffer.array.type());
  if (different == 0) {
    fmt::print("{}\n", left == right ? "identical" : "equal, but for the signs of zeros or the bits of NaNs");
    return true;
  }
  fmt::print("{} of {} differ, by up to {}{}\n", different, buffer.array.count(),
             distance_text(element, distance(worst)),
             tolerance == 0 ? "" : fmt::format("; {} by more than {}", beyond, count_of(tolerance, "ulp")));
  if (shown.empty() || worst > shown.back()) shown.push_back(worst);
  for (const size_t i : shown) {
    fmt::print("  {} {} against {} ({}{})\n", buffer.array.subscript(i), element.format(element.load(left, i)),
               element.format(element.load(right, i)), distance_text(element, distance(i)),
               i == worst ? ", the most" : "");
  }
  return beyond == 0;
}

int compare(const CompareRequest& request) {
  const bool has_sides = request.left || request.right;
  const Side left = has_sides ? request.left.value_or(Side()) : parse_side("interp");
  const Side right = has_sides ? request.right.value_or(Side()) : parse_side("jit");
  const auto job_of = [&](const Side& side) {
    JobRequest changed = request.job;
    if (!side.file.empty()) changed.file = side.file;
    return std::make_shared<const Job>(changed);
  };
  const auto left_job = job_of(left);
  const auto right_job = right.file == left.file ? left_job : job_of(right);
  const std::string left_data = run_side(left, *left_job);
  const std::string right_data = run_side(right, *right_job);
  if (left_data.size() != right_data.size()) fail(Failure::InvalidInput, "the two launches have different buffers");

  fmt::print("{}: {} against {}\n", demangle(left_job->kernel), left.label, right.label);
  bool agree = true;
  size_t outputs = 0;
  size_t offset = 0;
  for (const Buffer& buffer : left_job->arguments.buffers) {
    const std::string& input = buffer.array.data;
    const auto first = std::string_view(left_data).substr(offset, input.size());
    const auto second = std::string_view(right_data).substr(offset, input.size());
    offset += input.size();
    if (!buffer.named && first == input && second == input) continue;
    agree &= compare_buffer(buffer, first, second, request.ulps);
    ++outputs;
  }
  if (outputs == 0) fail(Failure::InvalidInput, "neither launch changed a buffer, so there is nothing to compare");
  return agree ? kSuccess : kAnswerIsNo;
}

}  // namespace

Command compare_command() {
  const auto request = std::make_shared<CompareRequest>();
  Command command = {.name = "compare",
                     .summary = "Run one launch in two ways, and say where the outputs differ",
                     .details =
                         "The arguments are those of 'softwarp launch'. With no sides given, the interpreter is "
                         "compared with the JIT.\n"
                         "The exit status is 1 if the outputs differ. A SIDE is a list of these, with commas between:\n"
                         "\n"
                         "  jit, interp, gpu  where it runs\n"
                         "  file=FILE         another file with the same kernel\n"
                         "  SETTING=VALUE     an option of 'softwarp run', such as shuffle=7\n"
                         "  VARIABLE=VALUE    an environment variable, such as VF_SIGNIFICAND=8\n"
                         "\n"
                         "  softwarp compare saxpy.ptx saxpy --grid 4 --block 256 1000 2.5 random:f32:1000 "
                         "random:f32:1000 --right gpu",
                     .options = request->job.options(),
                     .run = [request] { return compare(*request); }};
  command.options.insert(
      command.options.end(),
      {{"--left", "SIDE", "How the first launch runs",
        [request](const std::string& text) { request->left = parse_side(text); }},
       {"--right", "SIDE", "How the second launch runs",
        [request](const std::string& text) { request->right = parse_side(text); }},
       {"--ulps", "N", "Let floats differ by this many units in the last place", [request](const std::string& text) {
          request->ulps = parse_count(text, "--ulps", 0, Element::kFarApart - 1);
        }}});
  add_setting_options(command.options, {"--devices", "--kernel", "--aten"});
  return command;
}

}  // namespace softwarp::cli
