// PTX's rules for operands, applied as a form's row says.
#include <charconv>

#include <algorithm>
#include "ptx/expression.hpp"
#include "ptx/forms.hpp"

namespace softwarp::ptx {
namespace {

using Kind = Operand::Kind;
using Shape = OperandRule::Shape;

bool can_hold(Type held, Type wanted, bool may_be_wider) {
  if (held == Type::Pred || wanted == Type::Pred) return held == wanted;
  if (may_be_wider ? bits(held) < bits(wanted) : bits(held) != bits(wanted)) return false;
  if (info(held).kind == TypeKind::Bits || info(wanted).kind == TypeKind::Bits) return true;
  if (is_integer(held) || (held == Type::F16x2 && is_integer(wanted))) return is_integer(wanted) && !is_packed(wanted);
  return held == (wanted == Type::VF32 ? Type::F32 : wanted);
}

Type as_bits(Type type) {
  for (const Type plain : {Type::B8, Type::B16, Type::B32, Type::B64}) {
    if (bits(plain) == bits(type)) return plain;
  }
  return type;
}

bool is_among(uint64_t value, std::string_view values) {
  for (const char *at = values.data(), *end = at + values.size(); at < end; ++at) {
    uint64_t low = 0;
    at = std::from_chars(at, end, low).ptr;
    uint64_t high = low;
    if (at != end && *at == '.') at = std::from_chars(at + 2, end, high).ptr;
    if (value >= low && value <= high) return true;
  }
  return values.empty();
}

bool is_plain(const Operand& operand) { return !operand.inverted && !operand.negated && operand.selector.empty(); }

// Its functions say whether an operand fits, and otherwise leave the reason.
class Checker {
 public:
  Checker(const OperandRule& rule, const Spelling& spelling) : rule_(rule), spelling_(spelling) {}

  std::string_view place;
  std::string why;

  bool check(const Operand& operand) {
    if (operand.kind == Kind::Pair && rule_.may_be_pair) return pair(operand);
    switch (rule_.shape) {
      case Shape::Scalar: return scalar(operand, rule_.type(spelling_), rule_.may_be_sink);
      case Shape::Vector: return vector(operand);
      case Shape::Address: return address(operand);
      case Shape::Texture: return texture(operand);
      case Shape::Label: return operand.kind == Kind::Label || expected(operand, "a label");
      default: return true;
    }
  }

 private:
  bool refuse(const Operand& operand, std::string reason) {
    place = operand.text;
    why = std::move(reason);
    return false;
  }

  bool expected(const Operand& operand, std::string_view what) {
    return refuse(operand, fmt::format("expected {}, but found {}", what, quote(operand.text)));
  }

  bool pair(const Operand& operand) {
    const Operand& first = operand.elements[0];
    const Operand& second = operand.elements[1];
    if (first.kind == Kind::Sink && second.kind == Kind::Sink) return expected(second, "a register");
    return (rule_.shape == Shape::Vector ? vector(first) : scalar(first, rule_.type(spelling_), rule_.may_be_sink)) &&
           scalar(second, Type::Pred, true);
  }

  bool scalar(const Operand& operand, Type type, bool may_be_sink, bool is_in_braces = false) {
    if (operand.inverted && (type != Type::Pred || rule_.is_destination)) {
      return refuse(operand, quote(operand.text) + " cannot have '!' here");
    }
    if (operand.negated && !rule_.may_be_negated) return refuse(operand, quote(operand.text) + " cannot have '-' here");
    if (!operand.selector.empty() && !rule_.may_have_selector) {
      return refuse(operand,
                    fmt::format("{} cannot have the selector {} here", quote(operand.text), quote(operand.selector)));
    }
    if (rule_.needs_immediate && operand.kind != Kind::Immediate) return expected(operand, "a constant");
    if (operand.kind == Kind::Register) {
      if (operand.has_offset && !takes_offset(operand.type, type)) {
        return refuse(operand, quote(operand.text) + " cannot have an offset here");
      }
      return can_hold(operand.type, type, rule_.may_be_wider) || wrong_type(operand, type);
    }
    if (operand.kind == Kind::Sink && may_be_sink) return true;
    if (rule_.is_destination || rule_.needs_register) return expected(operand, "a register");
    if (operand.kind == Kind::Immediate) {
      if (!fits(operand.value, type) || (!is_in_braces && is_other_float(operand.value, type))) {
        return expected(operand, fmt::format("a .{}", info(type).name));
      }
      return is_among(operand.value.bits, rule_.values) || expected(operand, rule_.values);
    }
    if (operand.kind == Kind::Special && (rule_.may_be_symbol || is_in_braces)) {
      // Old code reads some of them in fewer bits than they have now.
      return can_hold(operand.type, type, true) || wrong_type(operand, type);
    }
    if (operand.kind == Kind::Function || (operand.is_variable() && (rule_.may_be_symbol || operand.has_offset))) {
      return (!is_float(type) && bits(type) >= 16 && bits(type) <= 64) ||
             refuse(operand, fmt::format("the address of {} is no .{}", quote(operand.text), info(type).name));
    }
    return expected(operand, "a register or a constant");
  }

  bool takes_offset(Type held, Type wanted) const {
    const auto is_number = [](Type type) { return !is_float(type) && bits(type) >= 8 && bits(type) <= 64; };
    return !rule_.is_destination && is_number(held) && is_number(wanted);
  }

  // Nothing converts a float for an operand that is only bits. A row's vectors of bits may stand for floats.
  static bool is_other_float(Constant value, Type type) {
    return !value.is_integer() && !is_float(type) && (value.kind == Constant::Kind::Single) != (type == Type::B32);
  }

  bool wrong_type(const Operand& operand, Type type) {
    return refuse(operand, fmt::format("{} is a .{}, which cannot stand for a .{}", quote(operand.text),
                                       info(operand.type).name, info(type).name));
  }

  bool vector(const Operand& operand) {
    if (operand.kind == Kind::Sink && rule_.may_be_sink) return true;
    const Type type = rule_.type(spelling_);
    const size_t wanted = rule_.length == OperandRule::kSuffixLength ? spelling_.vector_length : rule_.length;
    const size_t length = operand.kind == Kind::Vector ? operand.elements.size() : 1;
    if (length != wanted && wanted != OperandRule::kAnyLength) {
      return refuse(operand,
                    fmt::format("expected a vector of {} at {}, but found {}", wanted, quote(operand.text), length));
    }
    if (operand.kind != Kind::Vector) return scalar(operand, type, rule_.may_be_sink);
    if (!is_plain(operand)) return expected(operand, "a vector without a sign");
    // One register of bits makes it a vector of bits.
    const bool has_bits = std::ranges::any_of(operand.elements, [](const Operand& element) {
      return element.kind == Kind::Register && info(element.type).kind == TypeKind::Bits;
    });
    unsigned register_bits = 0;
    for (const Operand& element : operand.elements) {
      const Type wanted = has_bits && element.kind == Kind::Register ? as_bits(type) : type;
      if (!scalar(element, wanted, rule_.is_destination || rule_.may_be_sink, /*is_in_braces=*/true)) return false;
      if (element.kind != Kind::Register) continue;
      if (register_bits != 0 && bits(element.type) != register_bits) {
        return expected(element, fmt::format("a register of {} bits, like those before it", register_bits));
      }
      register_bits = bits(element.type);
    }
    return true;
  }

  static bool is_integer_register(const Operand& operand, unsigned least_bits) {
    return operand.kind == Kind::Register && !is_float(operand.type) && bits(operand.type) >= least_bits &&
           bits(operand.type) <= 64;
  }

  bool address(const Operand& operand) {
    if (operand.kind != Kind::Address || operand.elements.size() != 1) return expected(operand, "an address");
    const Operand& base = operand.elements[0];
    const bool is_number = base.kind == Kind::Immediate && base.value.is_integer();
    return (is_plain(base) && (is_number || base.is_variable() || is_integer_register(base, 16))) ||
           expected(base, "a variable or an integer register");
  }

  bool texture(const Operand& operand) {
    const bool has_coordinates = rule_.length != 0;
    const size_t handles = operand.elements.size() - has_coordinates;
    if (operand.kind != Kind::Address || operand.value.bits != 0 || handles < 1 || handles > 1U + has_coordinates) {
      return expected(operand, has_coordinates ? "[texture, coordinates]" : "[texture]");
    }
    for (size_t i = 0; i < handles; ++i) {
      const Operand& handle = operand.elements[i];
      if (!is_plain(handle) || !(handle.is_variable() || is_integer_register(handle, 64))) {
        return expected(handle, "a texture, surface or sampler");
      }
    }
    return !has_coordinates || vector(operand.elements.back());
  }

  const OperandRule& rule_;
  const Spelling& spelling_;
};

}  // namespace

std::optional<Mismatch> check_operands(const Form& form, const Instruction& instruction) {
  if (!form.operands.empty() && form.operands[0].shape == Shape::Anything) return std::nullopt;
  const Spelling& spelling = *instruction.spelling;
  size_t least = 0;
  size_t most = 0;
  for (const OperandRule& rule : form.operands) {
    if (!rule.goes_with.empty() && !spelling.has(rule.goes_with)) continue;
    ++most;
    if (!rule.is_optional) least = most;
  }
  const size_t count = instruction.operands.size();
  if (count < least || count > most) {
    return Mismatch{0, count > most ? instruction.operands[most].text : instruction.text,
                    fmt::format("expected {} operands, but found {}", count < least ? least : most, count)};
  }
  for (size_t i = 0; i < count; ++i) {
    Checker checker(form.operands[i], spelling);
    if (!checker.check(instruction.operands[i])) return Mismatch{i + 1, checker.place, std::move(checker.why)};
  }
  return std::nullopt;
}

}  // namespace softwarp::ptx
