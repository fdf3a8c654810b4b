#include "support/settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "support/error.hpp"
#include "support/host_limits.hpp"
#include "support/numbers.hpp"

namespace softwarp {
namespace {

template <typename Value>
bool parse_word(std::string_view text, std::initializer_list<std::pair<std::string_view, Value>> words, Value& into) {
  for (const auto& [word, value] : words) {
    if (word != text) continue;
    into = value;
    return true;
  }
  return false;
}

bool parse_switch(std::string_view text, bool& into) {
  return parse_word(text, {{"1", true}, {"on", true}, {"true", true}, {"0", false}, {"off", false}, {"false", false}},
                    into);
}

template <typename Number>
bool parse_between(std::string_view text, std::type_identity_t<Number> least, std::type_identity_t<Number> most,
                   Number& into) {
  const std::optional<Number> value = parse_number<Number>(text);
  if (!value || !(*value >= least && *value <= most)) return false;
  into = *value;
  return true;
}

// Units are powers of 1024, however they are spelt: 2G, 2g, 2GB, 2GiB.
bool parse_size(std::string_view text, uint64_t& into) {
  constexpr std::string_view kUnits = "kmgt";
  constexpr double kMostBytes = 0x1p46;
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char c : text.substr(digits)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  double scale = 1;
  if (const size_t power = unit.empty() ? std::string_view::npos : kUnits.find(unit[0]); power < kUnits.size()) {
    scale = static_cast<double>(uint64_t{1} << (10 * (power + 1)));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  }
  double count = 0;
  if (!unit.empty() && unit != "b") return false;
  if (!parse_between(text.substr(0, digits), 1 / scale, kMostBytes / scale, count)) return false;
  into = static_cast<uint64_t>(count * scale);
  return true;
}

bool parse_arch(std::string_view text, unsigned& into) {
  constexpr unsigned kKnown[] = {50, 52, 53, 60, 61,  62,  70,  72,  75,  80, 86,
                                 87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
  if (text.starts_with("sm_")) text.remove_prefix(3);
  const unsigned arch = parse_number<unsigned>(text).value_or(0);
  if (std::find(std::begin(kKnown), std::end(kKnown), arch) == std::end(kKnown)) return false;
  into = arch;
  return true;
}

using Text = std::string_view;

constexpr Setting kSettings[] = {
    {"SOFTWARP_ENGINE", "--engine", "auto|jit|quick|interp",
     "How kernels run; auto, the default, interprets them until compiling pays", "auto, jit, quick or interp",
     [](Text text, Settings& into) {
       return parse_word(
           text, {{"auto", Engine::Auto}, {"jit", Engine::Jit}, {"quick", Engine::Quick}, {"interp", Engine::Interp}},
           into.engine);
     }},
    {"SOFTWARP_THREADS", "--threads", "N", "Host threads that run blocks; by default, one for each usable core",
     "a number from 1 to 1024", [](Text text, Settings& into) { return parse_between(text, 1, 1024, into.threads); }},
    {"SOFTWARP_MULTIPROCESSORS", "--multiprocessors", "N",
     "How many multiprocessors devices report; by default, a multiple of the threads that is at least 8",
     "a number from 1 to 1024",
     [](Text text, Settings& into) { return parse_between(text, 1, 1024, into.multiprocessors); }},
    {"SOFTWARP_DEVICES", "--devices", "N", "How many devices there are; 1 by default", "a number from 1 to 16",
     [](Text text, Settings& into) { return parse_between(text, 1, 16, into.devices); }},
    {"SOFTWARP_MEMORY", "--memory", "SIZE", "Each device's memory, such as 512M or 8G; by default, the machine's",
     "a size such as 512M or 8G, up to 64T",
     [](Text text, Settings& into) { return parse_size(text, into.memory_bytes); }},
    {"SOFTWARP_ARCH", "--arch", "sm_XX", "The compute capability that devices report; sm_80 by default",
     "one of NVIDIA's architectures from sm_50 to sm_121, such as sm_80",
     [](Text text, Settings& into) { return parse_arch(text, into.arch); }},
    {"SOFTWARP_STRICT", "--strict", "", "Fail as a GPU does, also where Softwarp could go on", "on or off",
     [](Text text, Settings& into) { return parse_switch(text, into.strict); }},
    {"SOFTWARP_TIMEOUT", "--timeout", "SECONDS", "End a launch that takes longer, and say where its warps stand",
     "a number of seconds, or 0 for no limit",
     [](Text text, Settings& into) { return parse_between(text, 0, 1e9, into.timeout_seconds); }},
    {"SOFTWARP_SHUFFLE", "--shuffle", "SEED", "Run blocks and warps in an order drawn from this seed",
     "a whole number, as the seed",
     [](Text text, Settings& into) { return (into.shuffle = parse_number<uint64_t>(text)).has_value(); }},
    {"SOFTWARP_PRECISION", "--precision", "FORMAT", "Do all f32 arithmetic in bf16, fp16, tf32 or eXmY, such as e6m9",
     "bf16, fp16, tf32, fp32, or eXmY with 2 to 8 bits of exponent and 1 to 23 of fraction",
     [](Text text, Settings& into) { return (into.precision = parse_precision(text)).has_value(); }},
    {"SOFTWARP_TENSOR_CORES", "--tensor-cores", "fast|hopper",
     "How matrix instructions round; hopper gives an H100's very bits, more slowly", "fast or hopper",
     [](Text text, Settings& into) {
       return parse_word(text, {{"fast", TensorCores::Fast}, {"hopper", TensorCores::Hopper}}, into.tensor_cores);
     }},
    {"SOFTWARP_KERNEL", "--kernel", "PATTERN",
     "Limit --precision, check and profile to the kernels that match, such as 'gemm*'",
     "a kernel's name, with shell wildcards", [](Text text, Settings& into) { return !(into.kernel = text).empty(); }},
    // The Python hooks read this one.
    {"SOFTWARP_ATEN", "--aten", "host|ptx",
     "Run PyTorch's own operators on the host, by default, or as PTX in a build that holds it", "host or ptx",
     [](Text text, Settings&) { return text == "host" || text == "ptx"; }},
    {"SOFTWARP_CPU", "--cpu", "NAME",
     "The processor to compile for, such as x86-64-v3 or neoverse-n1; by default, this one",
     "a processor's name, such as x86-64-v3",
     [](Text text, Settings& into) {
       into.cpu = text;
       return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == Text::npos;
     }},
    {"SOFTWARP_CACHE", "--cache", "on|off", "Keep compiled kernels on disk; on by default", "on or off",
     [](Text text, Settings& into) { return parse_switch(text, into.cache); }},
    {"SOFTWARP_VERBOSE", "--verbose", "",
     "Say what is compiled, what comes from the cache, and what leaves the fast path", "on or off",
     [](Text text, Settings& into) { return parse_switch(text, into.verbose); }},
    {"SOFTWARP_VERIFY_IR", "--verify-ir", "",
     "Verify each kernel's IR after each pass, to find faults in Softwarp itself", "on or off",
     [](Text text, Settings& into) { return parse_switch(text, into.verifies); }},
};

}  // namespace

void Setting::apply(std::string_view text, std::string_view origin, Settings& into) const {
  if (!parse(text, into)) fail(Failure::InvalidInput, "{} is '{}', but must be {}", origin, text, expected);
}

std::span<const Setting> setting_table() { return kSettings; }

Settings read_settings() {
  Settings result;
  result.threads = usable_cores();
  for (const Setting& setting : kSettings) {
    const char* text = std::getenv(setting.variable);
    if (text != nullptr && *text != '\0') setting.apply(text, setting.variable, result);
  }
  return result;
}

const Settings& settings() {
  // Never destroyed, since libraries are called from exit handlers.
  static const Settings& current = *new Settings(read_settings());
  return current;
}

}  // namespace softwarp
