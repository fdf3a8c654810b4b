#include "ptx/lapses/versions.hpp"

#include <algorithm>

namespace softwarp::ptx {
namespace {

struct Word {
  std::string_view text;
  uint32_t version;
  uint32_t target = 0;
};

struct Feature {
  uint32_t version;
  std::string_view opcodes;
  std::string_view suffixes;
  uint32_t target = 0;
};

#define TARGET(...) {__VA_ARGS__},
#define WORD(...) {__VA_ARGS__},
#define SINCE(...)
constexpr Word kWords[] = {
#include "ptx/forms/versions.def"
};
#undef TARGET
#undef WORD
#undef SINCE

#define TARGET(...)
#define WORD(...)
#define SINCE(...) {__VA_ARGS__},
constexpr Feature kFeatures[] = {
#include "ptx/forms/versions.def"
};
#undef TARGET
#undef WORD
#undef SINCE

// For each major version. The newest may still get more.
constexpr uint32_t kLastMinors[] = {0, 5, 3, 2, 3, 1, 5, 8, 8, 9};
// A later module may name a target that the table lacks.
constexpr uint32_t kNewestWithKnownTargets = 91;

const Word* find_word(std::string_view text) {
  const Word* found = std::ranges::find(kWords, text, &Word::text);
  return found == std::end(kWords) ? nullptr : found;
}

template <typename Test>
bool any_word(std::string_view list, Test test) {
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(' ', start), list.size());
    if (test(list.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

}  // namespace

bool is_listed(std::string_view word, std::string_view list) {
  return any_word(list, [&](std::string_view each) { return each == word; });
}

void check_age(const Module& module, std::string_view place, std::string_view what, uint32_t version, uint32_t target) {
  if (module.target < target)
    module.text.lapse_at(place,
                         fmt::format("{} needs sm_{}, but the module's target is sm_{}", what, target, module.target));
  if (module.version < version) {
    module.text.lapse_at(place, fmt::format("{} needs PTX {}.{}, but the module's version is {}.{}", what, version / 10,
                                            version % 10, module.version / 10, module.version % 10));
  }
}

void check_version_number(const Module& module, std::string_view place) {
  const uint32_t major = module.version / 10;
  if (major == 0 || major >= std::size(kLastMinors) || module.version % 10 > kLastMinors[major])
    module.text.lapse_at(place, fmt::format("{} {}", quote(place), kUnknownVersion));
}

void check_target_name(const Module& module, std::string_view name) {
  if (const Word* target = find_word(fmt::format("sm{}", name.substr(name.find('_'))))) {
    check_age(module, name, quote(name), target->version);
  } else if (module.version <= kNewestWithKnownTargets) {
    module.text.lapse_at(name, "there is no target " + quote(name));
  }
}

void check_age_of_word(const Module& module, std::string_view word) {
  if (const Word* known = find_word(word)) check_age(module, word, quote(word), known->version, known->target);
}

void check_age_of_spelling(const Module& module, std::string_view place, const Spelling& spelling) {
  uint32_t version = 0;
  uint32_t target = 0;
  for (const Feature& feature : kFeatures) {
    if (feature.version <= module.version && feature.target <= module.target) continue;
    if (feature.opcodes != "*" && !is_listed(spelling.opcode, feature.opcodes)) continue;
    if (any_word(feature.suffixes, [&](std::string_view suffix) { return !spelling.has(suffix); })) continue;
    version = std::max(version, feature.version);
    target = std::max(target, feature.target);
  }
  if (version != 0) check_age(module, place, quote(spelling.text), version, target);
}

}  // namespace softwarp::ptx
