#include <algorithm>
#include <bit>
#include <unordered_map>

#include "ptx/lapses/lapses.hpp"
#include "ptx/lapses/versions.hpp"
#include "ptx/special_registers.hpp"
#include "support/numbers.hpp"

namespace softwarp::ptx {
namespace {

using Kind = Operand::Kind;

// An instruction, and where it stands.
struct Subject {
  const Module& module;
  const Function& function;
  const Body& body;
  const Instruction& instruction;
  const Spelling& spelling = *instruction.spelling;
  const std::vector<Operand>& operands = instruction.operands;

  void lapse(const Operand& at, std::string_view why) const { lapse(at.text, why); }
  void lapse(std::string_view place, std::string_view why) const {
    module.text.lapse_at(place, fmt::format("{}: {}", quote(spelling.text), why));
  }

  const Variable* variable(const Operand& operand) const {
    if (operand.kind == Kind::LocalVariable) return &body.variables[operand.index];
    return operand.kind == Kind::ModuleVariable ? &module.variables[operand.index] : nullptr;
  }

  // The base of the first operand that is an address.
  const Operand* base() const {
    const auto address = std::ranges::find(operands, Kind::Address, &Operand::kind);
    return address == operands.end() ? nullptr : address->elements.data();
  }

  static bool is_among(const Operand& operand, const std::vector<Operand>& formals) {
    const auto is_it = [&](const Operand& formal) {
      return formal.kind == operand.kind && formal.index == operand.index;
    };
    return operand.kind == Kind::LocalVariable && std::ranges::any_of(formals, is_it);
  }
  bool is_parameter(const Operand& operand) const { return is_among(operand, body.parameters); }
  bool is_result(const Operand& operand) const { return is_among(operand, body.results); }
  // A .param that the body declares, for a call.
  bool is_argument(const Operand& operand) const {
    const Variable* named = variable(operand);
    return named && named->space == Space::Param && !is_parameter(operand) && !is_result(operand);
  }
};

void check_order_of_halves(const Subject& s) {
  const bool has_half = s.spelling.has("lo") || s.spelling.has("hi") || s.spelling.has("wide");
  if (has_half && find_type(s.spelling.suffixes[0]))
    s.lapse(s.instruction.text, "its .lo, .hi or .wide must come before the type");
}

void check_address_width(const Subject& s) {
  const Operand* base = s.base();
  if (!base || base->kind != Kind::Register || bits(base->type) != 32) return;
  const auto is_window = [](std::string_view suffix) {
    return suffix.starts_with("shared") || suffix.starts_with("param") || suffix == "local" || suffix == "const";
  };
  if (std::ranges::none_of(s.spelling.suffixes, is_window)) s.lapse(*base, "a global or generic address has 64 bits");
}

void check_parameter_access(const Subject& s) {
  const Operand* base = s.base();
  if (!base || base->kind != Kind::LocalVariable || s.variable(*base)->space != Space::Param) return;
  if (s.spelling.opcode == "st" && s.is_parameter(*base)) s.lapse(*base, "a parameter cannot be written");
  if (s.spelling.opcode == "ld" && s.is_result(*base)) s.lapse(*base, "a function cannot read its result");
  if (s.instruction.guard && s.is_argument(*base)) s.lapse(*base, "an access to a call's .param cannot have a guard");
}

void check_mov(const Subject& s) {
  const Operand& source = s.operands[1];
  if (s.is_argument(source)) s.lapse(source, "a call's .param has no address");
  // These were once narrower, and old code may still read them so.
  if (source.kind == Kind::Special && bits(source.type) > bits(s.spelling.types[0]) &&
      !kSpecialRegisters[source.index].is_vector && SpecialRegister(source.index) != SpecialRegister::GridId) {
    s.lapse(source, fmt::format("{} has {} bits", quote(source.text), bits(source.type)));
  }
}

void check_some_destination(const Subject& s) {
  const Operand& first = s.operands[0];
  if (first.kind == Kind::Vector &&
      std::ranges::count(first.elements, Kind::Sink, &Operand::kind) == std::ssize(first.elements))
    s.lapse(first, "a vector cannot be all sinks");
}

void check_cvt(const Subject& s) {
  if (s.operands[1].is_variable() && !s.operands[1].has_offset)
    s.lapse(s.operands[1], "only mov and cvta take a variable's address");
}

void check_prefetch(const Subject& s) {
  const Variable* named = s.base() ? s.variable(*s.base()) : nullptr;
  if (named && ((s.spelling.has("global") && named->space != Space::Global) ||
                (s.spelling.has("local") && named->space != Space::Local)))
    s.lapse(*s.base(), quote(named->name) + " is in another state space");
}

void check_arrival(const Subject& s) {
  if (s.spelling.has("arrive") && s.operands.size() == 2 && s.operands[1].kind == Kind::Immediate &&
      s.operands[1].value.bits == 0)
    s.lapse(s.operands[1], "an arrival needs a count of threads");
}

void check_mbarrier(const Subject& s) {
  const bool has_order = s.spelling.has("acquire") || s.spelling.has("release") || s.spelling.has("relaxed");
  if (has_order != (s.spelling.has("cta") || s.spelling.has("cluster")))
    s.lapse(s.instruction.text, "an order and a scope go together");
  if (s.spelling.has("shared::cluster") && s.operands[0].kind == Kind::Register)
    s.lapse(s.operands[0], "the destination must be the sink _");
}

void check_policy(const Subject& s) {
  const Operand& last = s.operands.back();
  if (last.kind != Kind::Immediate) return;
  if (s.spelling.has("fractional")) {
    const auto fraction = std::bit_cast<float>(uint32_t(last.value.as(Type::F32)));
    if (!(fraction > 0 && fraction <= 1)) s.lapse(last, "the fraction is above 0 and at most 1");
  } else if (s.spelling.has("range") && s.operands[2].kind == Kind::Immediate &&
             s.operands[2].value.bits > last.value.bits) {
    s.lapse(s.operands[2], "the primary size is at most the total");
  }
}

void check_copy(const Subject& s) {
  if (s.spelling.has("bulk") || s.operands.size() < 4) return;
  if (s.operands[3].kind == Kind::Register && s.operands[3].type == Type::Pred)
    check_age(s.module, s.operands[3].text, "ignoring the source", 75);
}

void check_sparse_selector(const Subject& s) {
  const auto shape =
      std::ranges::find_if(s.spelling.suffixes, [](std::string_view word) { return word.starts_with("m16n8k"); });
  if (shape == s.spelling.suffixes.end() || s.operands.size() != 6) return;
  // The more metadata a product has, the more threads of each four hold it, and the fewer choices there are.
  const Type type = s.spelling.types[1];
  const unsigned row_bits = parse_number<unsigned>(shape->substr(6)).value_or(0) * bits(type);
  const unsigned choices = (bits(type) >= 16 ? 1024 : 512) / std::max(row_bits, 1U);
  if (choices != 0 && s.operands[5].value.bits >= choices)
    s.lapse(s.operands[5], fmt::format("the selector is at most {}", choices - 1));
}

void check_mma(const Subject& s) {
  if (s.spelling.has("sp") || s.spelling.has("sp::ordered_metadata")) check_sparse_selector(s);
  const auto is_single = [](const Operand& element) {
    return element.kind == Kind::Register && element.type == Type::F32;
  };
  for (size_t i = 0; i < 4; ++i) {
    const std::vector<Operand>& elements = s.operands[i].elements;
    const Type type = s.spelling.types[i];
    if (is_float(type) && type != Type::F32 && !elements.empty() && std::ranges::all_of(elements, is_single))
      s.lapse(s.operands[i], fmt::format("a matrix of .{} is held in .b32 registers", info(type).name));
  }
}

void check_block_scale(const Subject& s) {
  if (!s.spelling.has("block_scale")) return;
  const auto has_prefix = [&](std::string_view prefix) {
    return std::ranges::any_of(s.spelling.suffixes, [&](std::string_view word) { return word.starts_with(prefix); });
  };
  if (!has_prefix("scale_vec")) check_age(s.module, s.instruction.text, "a block scale without .scale_vec", 88);
  if (s.module.target_suffix == 'f' && (has_prefix("scale_vec") || (s.spelling.has("sp") && has_prefix("kind::mxf4"))))
    s.lapse(s.instruction.text, "a family's target has neither .scale_vec nor sparse products of 4 bits");
}

void check_wmma(const Subject& s) {
  if (s.module.version >= 63 && !s.spelling.has("aligned"))
    s.lapse(s.instruction.text, "it needs .aligned from PTX 6.3");
  if (s.module.version >= 65 && s.spelling.has("satfinite") && is_float(s.spelling.types[0]))
    s.lapse(s.instruction.text, "floats cannot have .satfinite from PTX 6.5");
}

// ptxas takes the others, but the driver does not load them.
void check_query(const Subject& s) {
  if (!s.spelling.has("width") && !s.spelling.has("height") && !s.spelling.has("depth"))
    s.lapse(s.instruction.text, "a GPU answers only for the width, height and depth");
}

void check_actuals(const Subject& s, const Operand& list, const std::vector<Variable>* formals) {
  for (size_t i = 0; i < list.elements.size(); ++i) {
    const Operand& actual = list.elements[i];
    if (s.is_parameter(actual)) s.lapse(actual, "a .param that was passed in cannot be passed on");
    const Variable* named = s.variable(actual);
    if (!formals || i >= formals->size() || (!named && actual.kind != Kind::Register)) continue;
    const Type given = named ? named->type : actual.type;
    const Type wanted = (*formals)[i].type;
    if ((is_float(given) && is_integer(wanted)) || (is_integer(given) && is_float(wanted)))
      s.lapse(actual, fmt::format("a .{} cannot stand for a .{}", info(given).name, info(wanted).name));
  }
}

void check_call(const Subject& s) {
  const auto callee = std::ranges::find(s.operands, Kind::Function, &Operand::kind);
  const Signature* signature = callee == s.operands.end() ? nullptr : &s.module.functions[callee->index].signature;
  for (size_t i = 0; i < s.operands.size(); ++i) {
    if (s.operands[i].kind != Kind::List) continue;
    const auto formals = i == 0 ? &Signature::results : &Signature::parameters;
    check_actuals(s, s.operands[i], signature ? &(signature->*formals) : nullptr);
  }
}

struct Rule {
  std::string_view opcodes;
  void (*check)(const Subject&);
};

constexpr Rule kRules[] = {
    {"mul mad mul24 mad24", check_order_of_halves},
    {"ld ldu st atom red prefetch prefetchu mbarrier", check_address_width},
    {"ld st", check_parameter_access},
    {"ld ldu mov", check_some_destination},
    {"mov", check_mov},
    {"cvt", check_cvt},
    {"prefetch", check_prefetch},
    {"bar barrier", check_arrival},
    {"mbarrier", check_mbarrier},
    {"createpolicy", check_policy},
    {"cp", check_copy},
    {"mma", check_mma},
    {"wmma", check_wmma},
    {"tcgen05", check_block_scale},
    {"txq suq", check_query},
    {"call", check_call},
};

// Where a function or variable of the module is first declared, or null if that is not kept.
const char* first_declaration(const Subject& s, const Operand& operand) {
  if (operand.kind == Kind::Function)
    return s.module.symbols.find(s.module.functions[operand.index].name)->first.data();
  const Variable& variable = s.module.variables[operand.index];
  return variable.linkage == Linkage::Internal ? variable.place.data() : nullptr;
}

void check_operand(const Subject& s, const Operand& operand) {
  for (const Operand& element : operand.elements) check_operand(s, element);
  if (operand.kind == Kind::Special) check_age_of_word(s.module, operand.text);
  if (operand.kind == Kind::Immediate && operand.value.kind == Constant::Kind::Single && is_listed(operand.text, "+ -"))
    s.lapse(operand, "a 0f literal cannot have a sign");
  if (operand.kind != Kind::Function && operand.kind != Kind::ModuleVariable) return;
  const char* declaration = first_declaration(s, operand);
  // A body may have a prototype of its own.
  if (declaration && declaration > operand.text.data() && s.function.body.find(".func") == std::string_view::npos)
    s.lapse(operand, quote(operand.text) + " is used before it is declared");
}

}  // namespace

void check_body(const Module& module, const Function& function, const Body& body) {
  if (!module.text.on_lapse) return;
  std::unordered_map<const Spelling*, std::vector<const Rule*>> rules;
  for (const Instruction& instruction : body.instructions) {
    const Subject subject{module, function, body, instruction};
    const auto [entry, is_new] = rules.try_emplace(instruction.spelling);
    if (is_new) {
      check_age_of_spelling(module, instruction.text, subject.spelling);
      for (const Rule& rule : kRules) {
        if (is_listed(subject.spelling.opcode, rule.opcodes)) entry->second.push_back(&rule);
      }
    }
    for (const Rule* rule : entry->second) rule->check(subject);
    for (const Operand& operand : instruction.operands) check_operand(subject, operand);
  }
}

}  // namespace softwarp::ptx
