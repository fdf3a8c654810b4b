#include "ptx/scopes.hpp"

#include <charconv>

#include "ptx/limits.hpp"
#include "ptx/special_registers.hpp"

namespace softwarp::ptx {
namespace {

// A number as it stands in a name.
std::optional<uint32_t> number_in(std::string_view digits) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return digits.size() > 1 && digits[0] == '0' ? std::nullopt : std::optional(number);
}

std::optional<uint32_t> match(const SpecialRegisterInfo& special, std::string_view name) {
  if (special.count == 0) return name == special.spelling ? std::optional(0U) : std::nullopt;
  const size_t at = special.spelling.find('#');
  const std::string_view tail = special.spelling.substr(at + 1);
  if (name.size() < special.spelling.size() || !name.starts_with(special.spelling.substr(0, at)) ||
      !name.ends_with(tail)) {
    return std::nullopt;
  }
  const std::optional<uint32_t> number = number_in(name.substr(at, name.size() - at - tail.size()));
  return number < special.count ? number : std::nullopt;
}

}  // namespace

void Scopes::open(std::string_view place) {
  if (scopes_.size() > kMaxNesting) {
    module_.text.fail_at(place, fmt::format("scopes nest more than {} deep", kMaxNesting), Failure::Limit);
  }
  scopes_.emplace_back();
}

void Scopes::close() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  if (scopes_.empty()) return;
  for (const auto& [name, label] : closed.labels) {
    if (body_.labels[label].kind != Label::Kind::Undefined) continue;
    const uint32_t outer = label_in(scopes_.back(), name, body_.labels[label].place);
    outer_labels_[label] = outer;
  }
}

Operand Scopes::create(Variable&& variable) {
  Operand operand{.text = variable.place};
  if (variable.space == Space::Global || variable.space == Space::Const) {
    const auto found = module_.statics.find(variable.place.data());
    if (found == module_.statics.end()) {
      module_.text.fail_at(variable.place, quote(variable.name) + " must be declared by itself, outside the function",
                           Failure::Unsupported);
    }
    operand.kind = Operand::Kind::ModuleVariable;
    operand.index = found->second;
  } else if (variable.space != Space::Register) {
    operand.kind = Operand::Kind::LocalVariable;
    operand.index = uint32_t(body_.variables.size());
    body_.variables.push_back(std::move(variable));
  } else if (variable.vector_length > 1) {
    operand.kind = Operand::Kind::Vector;
    for (unsigned i = 0; i < variable.vector_length; ++i) {
      operand.elements.push_back(create({.place = variable.place, .type = variable.type}));
    }
  } else {
    operand.kind = Operand::Kind::Register;
    operand.type = variable.type;
    operand.index = uint32_t(body_.registers.size());
    body_.registers.push_back(variable.type);
  }
  return operand;
}

Operand Scopes::declare(Variable&& variable) {
  const std::string_view name = variable.place;
  Scope& scope = scopes_.back();
  if (scope.names.contains(name) || find_range(scope, name)) declared_twice(name);
  return scope.names[name] = create(std::move(variable));
}

void Scopes::declare_range(Variable&& variable, uint32_t count) {
  const std::string_view name = variable.place;
  if (!scopes_.back().ranges.try_emplace(name, Range{std::move(variable), count}).second) declared_twice(name);
  for (const auto& [single, operand] : scopes_.back().names) {
    if (single.starts_with(name) && number_in(single.substr(name.size())).value_or(count) < count)
      module_.text.lapse_at(name, quote(single) + " is declared twice");
  }
}

void Scopes::declared_twice(std::string_view name) const {
  module_.text.fail_at(name, quote(name) + " is declared twice");
}

const Scopes::Range* Scopes::find_range(const Scope& scope, std::string_view name) {
  if (scope.ranges.empty()) return nullptr;
  constexpr size_t kMostDigits = 8;
  size_t split = name.find_last_not_of("0123456789") + 1;
  if (name.size() - split > kMostDigits) split = name.size() - kMostDigits;
  for (; split < name.size(); ++split) {
    const auto found = scope.ranges.find(name.substr(0, split));
    if (found == scope.ranges.end()) continue;
    if (number_in(name.substr(split)).value_or(UINT32_MAX) < found->second.count) return &found->second;
  }
  return nullptr;
}

std::optional<Operand> Scopes::find(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    if (const Range* range = find_range(*scope, name)) {
      Variable member = range->kind;
      member.name = name;
      return scope->names[name] = create(std::move(member));
    }
  }
  const auto found = module_.symbols.find(name);
  if (found == module_.symbols.end()) return find_special(name);
  return Operand{.kind = found->second.is_function ? Operand::Kind::Function : Operand::Kind::ModuleVariable,
                 .index = found->second.index};
}

std::optional<Operand> Scopes::find_special(std::string_view name) const {
  for (const SpecialRegisterInfo& special : kSpecialRegisters) {
    const std::optional<uint32_t> number = match(special, name);
    if (!number) continue;
    if (special.target > module_.target) {
      module_.text.fail_at(name, fmt::format("{} needs sm_{}", quote(name), special.target));
    }
    Operand operand{.kind = Operand::Kind::Special,
                    .type = special.type,
                    .index = uint32_t(&special - kSpecialRegisters),
                    .value = {.bits = *number},
                    .text = name};
    if (!special.is_vector) return operand;
    Operand vector{.kind = Operand::Kind::Vector};
    for (; operand.value.bits < 4; ++operand.value.bits) vector.elements.push_back(operand);
    return vector;
  }
  return std::nullopt;
}

uint32_t Scopes::label_in(Scope& scope, std::string_view name, std::string_view place) {
  const auto [entry, is_new] = scope.labels.try_emplace(std::string(name), body_.labels.size());
  if (is_new) {
    body_.labels.push_back({.name = entry->first, .place = place});
    outer_labels_.push_back(entry->second);
  }
  return entry->second;
}

uint32_t Scopes::use_label(std::string_view name, std::string_view place) {
  return label_in(scopes_.back(), name, place);
}

uint32_t Scopes::define_label(std::string_view name, Label::Kind kind) {
  const uint32_t index = use_label(name, name);
  Label& label = body_.labels[index];
  if (label.kind != Label::Kind::Undefined) declared_twice(name);
  if (scopes_.back().names.contains(name)) module_.text.lapse_at(name, quote(name) + " is both a label and a variable");
  label.kind = kind;
  label.position = uint32_t(body_.instructions.size());
  return index;
}

uint32_t Scopes::resolve(uint32_t label) {
  const Label& use = body_.labels[label];
  while (outer_labels_[label] != label) label = outer_labels_[label];
  if (body_.labels[label].kind == Label::Kind::Undefined) {
    module_.text.fail_at(use.place, quote(use.name) + " is not declared");
  }
  body_.labels[label].is_used = true;
  return label;
}

void Scopes::finish() {
  for (Instruction& instruction : body_.instructions) {
    for (Operand& operand : instruction.operands) {
      if (operand.kind == Operand::Kind::Label) operand.index = resolve(operand.index);
    }
  }
  for (Label& list : body_.labels) {
    if (list.kind != Label::Kind::BranchTargets) continue;
    for (uint32_t& target : list.targets) {
      const Label& use = body_.labels[target];
      target = resolve(target);
      if (body_.labels[target].kind != Label::Kind::Code) {
        module_.text.fail_at(use.place, quote(use.name) + " labels no code");
      }
    }
  }
}

}  // namespace softwarp::ptx
