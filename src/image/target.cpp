#include "image/target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/numbers.hpp"

namespace softwarp::image {
namespace {

// Takes the next word off the text, passing over comments.
std::string_view take_word(std::string_view& text) {
  constexpr std::string_view kSeparators = " \t\r\n,\xEF\xBB\xBF";
  const auto skip_to = [&](size_t at) { text.remove_prefix(std::min(at, text.size())); };
  while (true) {
    skip_to(text.find_first_not_of(kSeparators));
    if (text.starts_with("//")) {
      skip_to(text.find_first_of("\r\n"));
    } else if (text.starts_with("/*")) {
      skip_to(text.find("*/", 2));
      skip_to(2);
    } else {
      const std::string_view word = text.substr(0, std::min(text.find_first_of(" \t\r\n,/", 1), text.size()));
      skip_to(word.size());
      return word;
    }
  }
}

}  // namespace

bool Target::runs_on(unsigned device_arch) const {
  if (suffix == 'a') return device_arch == arch;
  return device_arch >= arch && (suffix != 'f' || device_arch / 10 == arch / 10);
}

std::string Target::name() const {
  return fmt::format("sm_{}{}", arch, std::string_view(&suffix, suffix != 0 ? 1 : 0));
}

std::optional<Target> target_of(std::string_view ptx) {
  if (take_word(ptx) != ".version" || take_word(ptx).empty() || take_word(ptx) != ".target") return std::nullopt;
  // Options such as texmode_independent may come before the architecture.
  for (std::string_view word = take_word(ptx); !word.empty() && word[0] != '.'; word = take_word(ptx)) {
    if (!word.starts_with("sm_") && !word.starts_with("compute_")) continue;
    word.remove_prefix(word.find('_') + 1);
    const char suffix = word.ends_with('a') || word.ends_with('f') ? word.back() : '\0';
    word.remove_suffix(suffix != 0 ? 1 : 0);
    if (const auto arch = parse_number<unsigned>(word)) return Target{*arch, suffix};
  }
  return std::nullopt;
}

}  // namespace softwarp::image
