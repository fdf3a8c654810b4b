#include <algorithm>
#include <cctype>
#include <cmath>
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
#include "support/numbers.hpp"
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

// Floats agree if they are within the ulps, or if |left - right| <= absolute + relative * |right|, as in NumPy.
struct Tolerance {
  uint64_t ulps = 0;
  double absolute = 0;
  double relative = 0;

  bool has_bounds() const { return absolute > 0 || relative > 0; }
  bool admits(double left, double right) const {
    return std::isfinite(left) && std::isfinite(right) &&
           std::abs(left - right) <= absolute + relative * std::abs(right);
  }
};

struct CompareRequest {
  JobRequest job;
  std::optional<Side> left;
  std::optional<Side> right;
  Tolerance tolerance;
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

double parse_bound(const std::string& text, std::string_view option) {
  const std::optional<double> bound = parse_number<double>(text);
  if (!bound || !std::isfinite(*bound) || *bound < 0)
    fail(Failure::InvalidInput, "{} must be a number of at least 0, not '{}'", option, text);
  return *bound;
}

// Prints how a buffer's two versions differ, and returns whether that is within the tolerance.
bool compare_buffer(const Buffer& buffer, std::string_view left, std::string_view right, const Tolerance& tolerance) {
  constexpr size_t kShown = 5;
  const Element& element = *buffer.array.element;
  const auto distance = [&](size_t i) { return element.distance(element.load(left, i), element.load(right, i)); };
  const uint64_t ulps = element.is_float() ? tolerance.ulps : 0;
  const bool has_bounds = element.is_float() && tolerance.has_bounds();
  double absolute_error = 0;
  double relative_error = 0;
  std::vector<size_t> shown;
  size_t different = 0;
  size_t beyond = 0;
  size_t worst = 0;
  for (size_t i = 0; i < buffer.array.count(); ++i) {
    const uint64_t apart = distance(i);
    if (apart == 0) continue;
    ++different;
    if (apart > distance(worst)) worst = i;
    const double first = element.decode(element.load(left, i));
    const double second = element.decode(element.load(right, i));
    absolute_error = std::fmax(absolute_error, std::abs(first - second));
    relative_error = std::fmax(relative_error, std::abs((first - second) / second));
    const bool agrees = apart <= ulps || (has_bounds && tolerance.admits(first, second));
    if (!agrees && ++beyond <= kShown) shown.push_back(i);
  }

  fmt::print("{}: {}: ", buffer.name, buffer.array.type());
  if (different == 0) {
    fmt::print("{}\n", left == right ? "identical" : "equal, but for the signs of zeros or the bits of NaNs");
    return true;
  }
  fmt::print("{} of {} differ, by up to {}", different, buffer.array.count(), distance_text(element, distance(worst)));
  if (has_bounds || ulps)
    fmt::print("; {} by more than {}", beyond, has_bounds ? "the tolerance" : count_of(ulps, "ulp"));
  fmt::print("\n");
  if (shown.empty() || worst > shown.back()) shown.push_back(worst);
  for (const size_t i : shown) {
    fmt::print("  {} {} against {} ({}{})\n", buffer.array.subscript(i), element.format(element.load(left, i)),
               element.format(element.load(right, i)), distance_text(element, distance(i)),
               i == worst ? ", the most" : "");
  }
  if (element.is_float())
    fmt::print("  largest errors: {:.3g} absolute, {:.3g} relative\n", absolute_error, relative_error);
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
    agree &= compare_buffer(buffer, first, second, request.tolerance);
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
       {"--ulps", "N", "Let floats differ by this many units in the last place",
        [request](const std::string& text) {
          request->tolerance.ulps = parse_count(text, "--ulps", 0, Element::kFarApart - 1);
        }},
       {"--atol", "X", "Let floats differ by this much",
        [request](const std::string& text) { request->tolerance.absolute = parse_bound(text, "--atol"); }},
       {"--rtol", "X", "Let floats differ by this share of the right side's, on top of --atol",
        [request](const std::string& text) { request->tolerance.relative = parse_bound(text, "--rtol"); }}});
  add_setting_options(command.options, {"--devices", "--kernel", "--aten"});
  return command;
}

}  // namespace softwarp::cli
