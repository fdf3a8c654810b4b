// Matches an instruction's suffixes against the table of forms, and explains a failure.
#include <algorithm>
#include <bit>

#include "ptx/forms.hpp"
#include "support/numbers.hpp"

namespace softwarp::ptx {
namespace {

// The table has every instruction up to this version of PTX. In a later module, one that it lacks may well be valid.
constexpr uint32_t kKnownVersion = 91;

Failure failure_of_unknown(const Module& module) {
  return module.version > kKnownVersion ? Failure::Unsupported : Failure::InvalidPtx;
}

// How a spelling's suffixes go into a form's groups.
struct Fit {
  uint32_t target = 0;
  unsigned extra = 0;  // suffixes that have no group
  size_t first_extra = 0;
  unsigned missing = 0;  // required groups that have no suffix
  const SuffixGroup* first_missing = nullptr;
};

const SuffixGroup::Choice* find_choice(const SuffixGroup& group, std::string_view word) {
  for (const SuffixGroup::Choice& choice : group.choices) {
    if (choice.word == word) return &choice;
  }
  return nullptr;
}

Fit fit(const Form& form, const Spelling& spelling, uint64_t is_type) {
  Fit fit{.target = form.target};
  uint64_t filled = 0;
  size_t next_type = 0;
  size_t next_layout = 0;
  for (size_t i = 0; i < spelling.suffixes.size(); ++i) {
    const std::string_view word = spelling.suffixes[i];
    size_t anywhere = 0;
    size_t& next = is_type >> i & 1 ? next_type : word == "row" || word == "col" ? next_layout : anywhere;
    size_t group = next;
    while (group < form.groups.size() && (filled >> group & 1 || !find_choice(form.groups[group], word))) ++group;
    if (group == form.groups.size()) {
      if (fit.extra++ == 0) fit.first_extra = i;
      continue;
    }
    filled |= uint64_t{1} << group;
    next = group + 1;
    fit.target = std::max(fit.target, find_choice(form.groups[group], word)->target);
  }
  for (size_t group = 0; group < form.groups.size(); ++group) {
    if (filled >> group & 1 || form.groups[group].is_optional) continue;
    if (fit.missing++ == 0) fit.first_missing = &form.groups[group];
  }
  return fit;
}

bool has_target(const Module& module, SpecificTarget wanted) {
  const uint32_t number = module.target == 101 ? 110 : module.target;  // renamed in PTX 9.0
  if (wanted.suffix == 'a') return module.target_suffix == 'a' && number == wanted.number;
  return module.target_suffix != 0 && number / 10 == wanted.number / 10 && number >= wanted.number;
}

// Why a module cannot have this form, or nothing.
std::string unavailable(const Module& module, const Form& form, uint32_t target) {
  const auto is_the_modules = [&](SpecificTarget wanted) { return has_target(module, wanted); };
  if (!form.specific_targets.empty() && std::ranges::none_of(form.specific_targets, is_the_modules)) {
    std::string choices;
    for (const auto [number, suffix] : form.specific_targets)
      choices += fmt::format("{}sm_{}{}", choices.empty() ? "" : " or ", number, suffix);
    return fmt::format("needs {}, but the module's target is sm_{}{}", choices, module.target,
                       std::string(module.target_suffix != 0, module.target_suffix));
  }
  if (module.target < target)
    return fmt::format("needs sm_{}, but the module's target is sm_{}", target, module.target);
  if (module.version < form.version) {
    return fmt::format("needs PTX {}.{}, but the module's version is {}.{}", form.version / 10, form.version % 10,
                       module.version / 10, module.version % 10);
  }
  const bool is_removed = form.before_target + form.before_version != 0 && module.target >= form.before_target &&
                          module.version >= form.before_version;
  return is_removed ? "is no longer in PTX at this module's version and target" : "";
}

uint64_t type_positions(const Spelling& spelling) {
  uint64_t positions = 0;
  for (size_t i = 0; i < spelling.suffixes.size(); ++i) {
    positions |= uint64_t{find_type(spelling.suffixes[i]).has_value()} << i;
  }
  return positions;
}

// Throws if this is valid PTX that Softwarp does not run. Otherwise gives the target with which it would be, or 0.
uint32_t refuse_unsupported(const Module& module, const Spelling& spelling, std::string_view place) {
  uint32_t target = 0;
  for (const uint32_t index : forms_of(spelling.opcode)) {
    const Form& form = forms()[index];
    if (form.is_supported || fit(form, spelling, type_positions(spelling)).missing != 0) continue;
    target = form.target;
    if (module.target < target) continue;
    const std::string needs = form.needs.empty() ? "" : fmt::format(", which needs {},", form.needs);
    module.text.fail_at(place, fmt::format("{}{} is not supported", quote(spelling.text), needs), Failure::Unsupported);
  }
  return target;
}

[[noreturn]] void explain(const Module& module, const Spelling& spelling, std::span<const std::string_view> words) {
  const auto complain = [&](size_t word, const std::string& why) {
    module.text.fail_at(words[word], fmt::format("{} {}", quote(spelling.text), why), failure_of_unknown(module));
  };
  if (const uint32_t target = refuse_unsupported(module, spelling, words[0]))
    complain(0, unavailable(module, {}, target));

  std::optional<Fit> best;
  std::string absent;
  uint64_t known = 0;
  for (const uint32_t index : forms_of(spelling.opcode)) {
    const Form& form = forms()[index];
    if (!form.is_supported) continue;
    const Fit next = fit(form, spelling, type_positions(spelling));
    const bool is_exact = next.extra + next.missing == 0;
    if (is_exact && form.before_target + form.before_version == 0) complain(0, unavailable(module, form, next.target));
    if (is_exact) absent = unavailable(module, form, next.target);
    if (!is_exact && (!best || next.extra * 3 + next.missing * 2 < best->extra * 3 + best->missing * 2)) best = next;
    for (size_t i = 0; i < spelling.suffixes.size(); ++i) {
      for (const SuffixGroup& group : form.groups)
        known |= uint64_t{find_choice(group, spelling.suffixes[i]) != nullptr} << i;
    }
  }
  if (!best && absent.empty()) complain(0, "is no instruction");
  if (!best || (best->extra != 0 && !absent.empty())) complain(0, absent);
  if (const size_t unknown = std::countr_one(known) + 1; unknown < words.size()) {
    complain(unknown, "has the unknown suffix " + quote(words[unknown]));
  }
  if (best->extra != 0) {
    complain(best->first_extra + 1, "cannot have " + quote(words[best->first_extra + 1]) + " with its other suffixes");
  }
  std::string choices;
  for (const SuffixGroup::Choice& choice : best->first_missing->choices) choices += fmt::format(" .{}", choice.word);
  module.text.fail_at(words[0], fmt::format("{} lacks a suffix, such as{}", quote(spelling.text), choices),
                      failure_of_unknown(module));
}

}  // namespace

Spelling match_spelling(const Module& module, std::span<const std::string_view> words) {
  Spelling spelling{.text = std::string(words[0]), .opcode = words[0]};
  for (const std::string_view word : words.subspan(1)) {
    spelling.text += word;
    spelling.suffixes.push_back(word.substr(1));
    if (const std::optional<Type> type = find_type(word.substr(1))) spelling.types.push_back(*type);
    if (word[1] == 'v' || word[1] == 'x')
      spelling.vector_length = parse_number<unsigned>(word.substr(2)).value_or(spelling.vector_length);
  }
  const uint64_t is_type = type_positions(spelling);
  for (const uint32_t index : forms_of(spelling.opcode)) {
    const Form& form = forms()[index];
    const Fit match = fit(form, spelling, is_type);
    if (form.is_supported && match.extra + match.missing == 0 && unavailable(module, form, match.target).empty()) {
      spelling.candidates.push_back(index);
    }
  }
  if (spelling.candidates.empty()) explain(module, spelling, words);
  return spelling;
}

uint32_t choose_form(const Module& module, const Instruction& instruction) {
  const Spelling& spelling = *instruction.spelling;
  std::optional<Mismatch> best;
  for (const uint32_t index : spelling.candidates) {
    std::optional<Mismatch> mismatch = check_operands(forms()[index], instruction);
    if (!mismatch) return index;
    if (!best || mismatch->progress > best->progress) best = std::move(mismatch);
  }
  if (best->progress == 0) refuse_unsupported(module, spelling, instruction.text);
  module.text.fail_at(best->place, fmt::format("{}: {}", quote(spelling.text), best->why), failure_of_unknown(module));
}

}  // namespace softwarp::ptx
