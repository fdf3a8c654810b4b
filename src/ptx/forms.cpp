// Reads the notation of forms.def.
#include "ptx/forms.hpp"

#include <algorithm>
#include <unordered_map>

namespace softwarp::ptx {
namespace {

struct Row {
  std::string_view pattern;
  const char* operands;  // null if the form is unsupported
  std::string_view needs;
};

constexpr Row kRows[] = {
#define FORM(pattern, operands, needs, function) {pattern, operands, needs},
#define UNSUPPORTED(pattern, needs) {pattern, nullptr, needs},
#define SET(name, words)
#include "ptx/forms.def"
#undef FORM
#undef UNSUPPORTED
#undef SET
};

constexpr std::pair<std::string_view, std::string_view> kSets[] = {
#define FORM(pattern, operands, needs, function)
#define UNSUPPORTED(pattern, needs)
#define SET(name, words) {name, words},
#include "ptx/forms.def"
#undef FORM
#undef UNSUPPORTED
#undef SET
};

class Cursor {
 public:
  explicit Cursor(std::string_view text) : whole_(text), rest_(text) {}

  bool is_done() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty();
  }
  bool accept(std::string_view text) {
    if (is_done() || !rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  std::string_view until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view word() { return until(" .,|(){}[]@$?+&*"); }
  // 0 if there is none. A version's dot is left out.
  unsigned number() {
    unsigned number = 0;
    for (; !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; rest_.remove_prefix(1)) {
      number = number * 10 + (rest_[0] - '0');
    }
    return number;
  }
  unsigned version() {
    const unsigned major = number();
    require(accept("."));
    return major * 10 + number();
  }
  void require(bool holds) const {
    if (!holds) fail(Failure::Internal, "the table of forms has a mistake in \"{}\", at \"{}\"", whole_, rest_);
  }

 private:
  std::string_view whole_;
  std::string_view rest_;
};

void read_choice(Cursor& in, SuffixGroup& group);

void read_choices(Cursor& in, SuffixGroup& group) {
  do {
    read_choice(in, group);
  } while (in.accept("|"));
}

void read_choice(Cursor& in, SuffixGroup& group) {
  if (in.accept("$")) {
    const std::string_view name = in.word();
    const auto is_named = [&](const auto& set) { return set.first == name; };
    in.require(std::count_if(kSets, std::end(kSets), is_named) == 1);
    Cursor words(std::find_if(kSets, std::end(kSets), is_named)->second);
    return read_choices(words, group);
  }
  in.require(in.accept("."));
  const std::string_view word = in.word();
  group.choices.push_back({word, in.accept("@") ? in.number() : 0});
}

void read_pattern(Cursor in, Form& form) {
  form.opcode = in.word();
  while (!in.is_done()) {
    SuffixGroup& group = form.groups.emplace_back();
    group.is_optional = in.accept("{");
    if (group.is_optional || in.accept("(")) {
      read_choices(in, group);
      in.require(in.accept(group.is_optional ? "}" : ")"));
    } else {
      read_choice(in, group);
    }
  }
}

void read_type(Cursor& in, OperandRule& rule) {
  rule.needs_register |= in.accept("%");
  rule.is_wide = in.accept("W");
  if (rule.is_wide || in.accept("T")) {
    rule.type_suffix = int(in.number());
  } else {
    const std::optional<Type> type = find_type(in.until(" .,|(}]?+&_"));
    in.require(type.has_value());
    rule.fixed_type = *type;
  }
}

bool read_modifier(Cursor& in, OperandRule& rule) {
  if (in.accept("+")) return rule.may_be_wider = true;
  if (in.accept("&")) return rule.may_be_symbol = true;
  if (in.accept("_")) return rule.may_be_sink = true;
  if (in.accept(".sel")) return rule.may_have_selector = true;
  if (in.accept("|pred")) return rule.may_be_pair = true;
  if (in.accept("(")) {
    rule.values = in.until(")");
    return in.accept(")");
  }
  if (!in.accept("?")) return false;
  rule.goes_with = in.word();
  rule.is_optional = rule.goes_with.empty();
  return true;
}

void read_vector(Cursor& in, OperandRule& rule) {
  read_type(in, rule);
  while (read_modifier(in, rule)) {
  }
  in.require(in.accept("}"));
  rule.length = in.accept("*") ? OperandRule::kAnyLength : in.accept("v") ? OperandRule::kSuffixLength : in.number();
}

OperandRule read_operand(Cursor& in) {
  using Shape = OperandRule::Shape;
  OperandRule rule;
  rule.is_destination = in.accept("=");
  rule.may_be_negated = in.accept("-");
  rule.needs_register = in.accept("%");
  rule.needs_immediate = in.accept("#");
  if (in.accept("...")) {
    rule.shape = Shape::Anything;
  } else if (in.accept("label")) {
    rule.shape = Shape::Label;
  } else if (in.accept("[]")) {
    rule.shape = Shape::Address;
  } else if (in.accept("[tex")) {
    rule.shape = Shape::Texture;
    if (in.accept("{")) read_vector(in, rule);
    in.require(in.accept("]"));
  } else if (in.accept("{")) {
    rule.shape = Shape::Vector;
    read_vector(in, rule);
  } else {
    read_type(in, rule);
  }
  while (read_modifier(in, rule)) {
  }
  return rule;
}

void read_needs(Cursor in, Form& form) {
  while (!in.is_done()) {
    const bool is_end = in.accept("before_");
    if (in.accept("sm_")) {
      const unsigned number = in.number();
      const std::string_view suffix = in.word();
      if (!suffix.empty()) form.specific_targets.push_back({number, suffix[0]});
      if (form.specific_targets.size() <= 1) (is_end ? form.before_target : form.target) = number;
    } else {
      in.require(in.accept("ptx"));
      (is_end ? form.before_version : form.version) = in.version();
    }
  }
}

struct Table {
  std::vector<Form> forms;
  std::unordered_map<std::string_view, std::vector<uint32_t>> by_opcode;

  Table() {
    for (const Row& row : kRows) {
      Form& form = forms.emplace_back(Form{.is_supported = row.operands != nullptr, .needs = row.needs});
      read_pattern(Cursor(row.pattern), form);
      read_needs(Cursor(row.needs), form);
      for (Cursor in(form.is_supported ? row.operands : ""); !in.is_done();) {
        in.require(form.operands.empty() || in.accept(","));
        form.operands.push_back(read_operand(in));
      }
      by_opcode[form.opcode].push_back(uint32_t(forms.size() - 1));
    }
  }
};

// It is never destroyed, since a thread may still be lowering when the process exits.
const Table& table() {
  static const Table* const kTable = new Table;
  return *kTable;
}

}  // namespace

Type OperandRule::type(const Spelling& spelling) const {
  if (type_suffix < 0) return fixed_type;
  const Type named = spelling.types[type_suffix];
  return is_wide ? Type(unsigned(named) + 1) : named;
}

std::span<const Form> forms() { return table().forms; }

std::span<const uint32_t> forms_of(std::string_view opcode) {
  const auto found = table().by_opcode.find(opcode);
  return found == table().by_opcode.end() ? std::span<const uint32_t>() : found->second;
}

}  // namespace softwarp::ptx
